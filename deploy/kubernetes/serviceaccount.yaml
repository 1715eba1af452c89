apiVersion: v1
kind: ServiceAccount
metadata:
  name: tenantry
  annotations:
    azure.workload.identity/client-id: 33333333-3333-4333-8333-333333333333
# Tenantry never calls Kubernetes. Workload identity mounts a token of its own.
automountServiceAccountToken: false
