#!/usr/bin/env bash
# Makes the identity with which Tenantry calls Azure from an AKS cluster, and lets
# the service account tenantry/tenantry sign in as it. It grants no Azure role.
set -euo pipefail

group=${1:?usage: workload-identity.sh RESOURCE_GROUP CLUSTER}
cluster=${2:?usage: workload-identity.sh RESOURCE_GROUP CLUSTER}

issuer=$(az aks show --resource-group "$group" --name "$cluster" --query oidcIssuerProfile.issuerUrl --output tsv)
if [[ -z $issuer ]]; then
	echo "The cluster has no OIDC issuer. Run: az aks update -g $group -n $cluster --enable-oidc-issuer --enable-workload-identity" >&2
	exit 1
fi

az identity create --resource-group "$group" --name tenantry --query '{tenantId: tenantId, clientId: clientId, principalId: principalId}' --output yaml
az identity federated-credential create --resource-group "$group" --identity-name tenantry --name "$cluster" --output none \
	--issuer "$issuer" --subject system:serviceaccount:tenantry:tenantry --audiences api://AzureADTokenExchange
