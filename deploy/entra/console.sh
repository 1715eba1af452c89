#!/usr/bin/env bash
# Lets people sign in to the console with the registration that register.sh made.
# Sets its web redirect URI, in place of any others, and has its tokens list the
# user's security groups. Prints a new secret, good for a year, for console.clientSecret.
set -euo pipefail

usage='usage: console.sh CLIENT_ID PUBLIC_URL'
client_id=${1:?$usage}
public_url=${2:?$usage}

az ad app update --id "$client_id" --web-redirect-uris "${public_url%/}/console/callback" --set groupMembershipClaims=SecurityGroup
az ad app credential reset --id "$client_id" --append --display-name console --years 1 --query password --output tsv
