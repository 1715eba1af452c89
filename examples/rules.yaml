# yaml-language-server: $schema=../api/rules.schema.json
#
# The sandbox's rules. docs/rules.md explains each field.
rules:
  - name: administrators
    callers: &admin
      tenant: aaaaaaaa-0000-4000-8000-000000000000 # home
      objectIds: [aaaaaaaa-3333-4000-8000-000000000001] # admin
    tenants: "*"
    read: true
    request:
      kinds: "*"
      scopes: "*"
      roles: "*"
      principals: "*"
      policies: "*"
      privileged: true
      maxDuration: unlimited
      approval: none
      onBehalfOf: "*"
    adopt: true
    endHolds: true
    publishBlueprints: true
    manageTenants: true

  - name: auditors
    callers:
      tenant: aaaaaaaa-0000-4000-8000-000000000000 # home
      objectIds: [aaaaaaaa-3333-4000-8000-000000000002] # auditor
    tenants: "*"
    read: true

  - name: tailspin-short-reader
    callers: &tailspin-staff
      tenant: &tailspin dddddddd-0000-4000-8000-000000000000
      objectIds:
        - dddddddd-3333-4000-8000-000000000001 # requester
        - dddddddd-3333-4000-8000-000000000002 # approver
    tenants: [*tailspin]
    read: true
    request:
      kinds: [roleAssignment]
      scopes: "*"
      roles: [acdd72a7-3385-48ef-bd42-f606fba81ae7] # Reader
      principals: "*"
      maxDuration: PT8H
      approval: none

  - name: tailspin-with-approval
    callers: *tailspin-staff
    tenants: [*tailspin]
    request:
      kinds: [roleAssignment, policyAssignment]
      scopes: "*"
      roles:
        - acdd72a7-3385-48ef-bd42-f606fba81ae7 # Reader
        - b24988ac-6180-42a0-ab88-20f7382dd24c # Contributor
      principals: "*"
      policies: "*"
      maxDuration: unlimited
      approval:
        count: 1
        by:
          - tenant: *tailspin
            objectIds: [dddddddd-3333-4000-8000-000000000002] # approver
          - *admin
        otherTenants: true # admin signs in to home
