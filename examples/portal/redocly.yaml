# Both the linter and openapi-typescript read this file.
telemetry: off
apis:
  tenantry:
    root: ../../api/openapi.yaml
    x-openapi-ts:
      output: tenantry.d.ts
extends: [recommended-strict]
rules:
  # Every refusal is one problem, which each operation has as its default response.
  operation-4xx-response: off
  info-license: off
