# Rules to start from, for the app roles that entra/register.sh makes. Put in your tenant's id.
# docs/rules.md explains each field.
rules:
  - name: administrators
    callers:
      tenant: &home 11111111-1111-4111-8111-111111111111
      appRoles: [Tenantry.Admin]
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
    adopt: true
    endHolds: true
    publishBlueprints: true
    manageTenants: true

  - name: auditors
    callers:
      tenant: *home
      appRoles: [Tenantry.Audit]
    tenants: "*"
    read: true
