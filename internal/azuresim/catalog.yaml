# The built-ins that the examples need. GUIDs, names, parameters and effects are
# Azure's. Action lists leave out what has no bearing on governance.
roles:
  8e3af657-a8ff-443c-a75c-2fe8c4bcb635:
    name: Owner
    description: Manages everything, access included.
    actions: ["*"]
  b24988ac-6180-42a0-ab88-20f7382dd24c:
    name: Contributor
    description: Manages everything but access, policy and locks.
    actions: ["*"]
    notActions:
      - Microsoft.Authorization/*/Delete
      - Microsoft.Authorization/*/Write
      - Microsoft.Authorization/elevateAccess/Action
      - Microsoft.Blueprint/blueprintAssignments/write
      - Microsoft.Blueprint/blueprintAssignments/delete
      - Microsoft.Resources/deploymentStacks/manageDenySetting/action
  acdd72a7-3385-48ef-bd42-f606fba81ae7:
    name: Reader
    description: Reads everything and changes nothing.
    actions: ["*/read"]
  18d7d88d-d35e-4fb5-a5c3-7773c20a72d9:
    name: User Access Administrator
    description: Manages access, policy and locks.
    actions: ["*/read", "Microsoft.Authorization/*"]
  f58310d9-a9f6-439a-9e8d-f62e7b41a168:
    name: Role Based Access Control Administrator
    description: Assigns roles.
    actions: ["*/read", "Microsoft.Authorization/roleAssignments/write", "Microsoft.Authorization/roleAssignments/delete"]
  36243c78-bf99-498c-9df9-86d9f8d28608:
    name: Resource Policy Contributor
    description: Manages policy and its remediation.
    actions:
      - "*/read"
      - Microsoft.Authorization/policyassignments/*
      - Microsoft.Authorization/policydefinitions/*
      - Microsoft.Authorization/policyexemptions/*
      - Microsoft.Authorization/policysetdefinitions/*
      - Microsoft.PolicyInsights/*
      - Microsoft.Resources/deployments/*
  91c1777a-f3dc-4fae-b103-61d183457e46:
    name: Managed Services Registration assignment Delete Role
    description: Lets a managing tenant end its delegation.
    actions:
      - Microsoft.ManagedServices/registrationAssignments/read
      - Microsoft.ManagedServices/registrationAssignments/delete
      - Microsoft.ManagedServices/operationStatuses/read
  4a9ae827-6dc8-4573-8ac7-8239d42aa03f:
    name: Tag Contributor
    description: Manages tags.
    actions:
      - Microsoft.Authorization/*/read
      - Microsoft.Resources/subscriptions/resourceGroups/read
      - Microsoft.Resources/deployments/*
      - Microsoft.Resources/tags/*
  92aaf0da-9dab-42b6-94a3-d43ce8d16293:
    name: Log Analytics Contributor
    description: Manages workspaces and diagnostic settings.
    actions: ["*/read", "Microsoft.Insights/diagnosticSettings/*", "Microsoft.OperationalInsights/*", "Microsoft.Resources/deployments/*"]
    dataActions: [Microsoft.OperationalInsights/workspaces/jobs/export/action]
  43d0d8ad-25c7-4714-9337-8ba259a9fe05:
    name: Monitoring Reader
    description: Reads metrics and logs.
    actions: ["*/read", "Microsoft.OperationalInsights/workspaces/search/action"]
  21090545-7ca7-4776-b22c-e363652d74d2:
    name: Key Vault Reader
    description: Reads vaults, but no secret's value.
    actions: ["Microsoft.Authorization/*/read", "Microsoft.Resources/subscriptions/resourceGroups/read", "Microsoft.KeyVault/vaults/*/read"]
    dataActions: ["Microsoft.KeyVault/vaults/*/read", "Microsoft.KeyVault/vaults/secrets/readMetadata/action"]
  4633458b-17de-408a-b874-0445c86b69e6:
    name: Key Vault Secrets User
    description: Reads secrets.
    dataActions: [Microsoft.KeyVault/vaults/secrets/getSecret/action, Microsoft.KeyVault/vaults/secrets/readMetadata/action]
  4d97b98b-1d4f-4787-a291-c67834d212e7:
    name: Network Contributor
    description: Manages networks.
    actions: ["Microsoft.Authorization/*/read", "Microsoft.Network/*", "Microsoft.Resources/deployments/*", "Microsoft.Resources/subscriptions/resourceGroups/read"]
  adb29209-aa1d-457b-a786-c913953d2891:
    name: Azure Deployment Stack Owner
    description: Manages deployment stacks and their deny settings.
    actions: ["Microsoft.Authorization/*/read", "Microsoft.Resources/deployments/*", "Microsoft.Resources/deploymentStacks/*", "Microsoft.Resources/subscriptions/resourceGroups/read"]

policies:
  cd3aa116-8754-49c9-a813-ad46512ece54:
    displayName: Inherit a tag from the resource group
    description: Copies one tag from a resource group to its resources.
    mode: Indexed
    version: "1.0.0"
    metadata: {category: Tags, version: "1.0.0"}
    parameters:
      tagName: {type: String, metadata: {displayName: Tag Name}}
    policyRule:
      if: {field: "[concat('tags[', parameters('tagName'), ']')]", notEquals: "[resourceGroup().tags[parameters('tagName')]]"}
      then:
        effect: modify
        details:
          roleDefinitionIds: [/providers/microsoft.authorization/roleDefinitions/b24988ac-6180-42a0-ab88-20f7382dd24c]
          operations:
            - {operation: addOrReplace, field: "[concat('tags[', parameters('tagName'), ']')]", value: "[resourceGroup().tags[parameters('tagName')]]"}
  871b6d14-10aa-478d-b590-94f262ecfa99:
    displayName: Require a tag on resources
    description: Refuses a resource that lacks the tag.
    mode: Indexed
    version: "1.0.1"
    metadata: {category: Tags, version: "1.0.1"}
    parameters:
      tagName: {type: String, metadata: {displayName: Tag Name}}
    policyRule:
      if: {field: "[concat('tags[', parameters('tagName'), ']')]", exists: "false"}
      then: {effect: deny}
  1e30110a-5ceb-460c-a204-c1c3969c6d62:
    displayName: Require a tag and its value on resources
    description: Refuses a resource whose tag has another value.
    mode: Indexed
    version: "1.0.1"
    metadata: {category: Tags, version: "1.0.1"}
    parameters:
      tagName: {type: String, metadata: {displayName: Tag Name}}
      tagValue: {type: String, metadata: {displayName: Tag Value}}
    policyRule:
      if: {field: "[concat('tags[', parameters('tagName'), ']')]", notEquals: "[parameters('tagValue')]"}
      then: {effect: deny}
  96670d01-0a4d-4649-9c89-2d3abc0a5025:
    displayName: Require a tag on resource groups
    description: Refuses a resource group that lacks the tag.
    mode: All
    version: "1.0.0"
    metadata: {category: Tags, version: "1.0.0"}
    parameters:
      tagName: {type: String, metadata: {displayName: Tag Name}}
    policyRule:
      if:
        allOf:
          - {field: type, equals: Microsoft.Resources/subscriptions/resourceGroups}
          - {field: "[concat('tags[', parameters('tagName'), ']')]", exists: "false"}
      then: {effect: deny}
  e56962a6-4747-49cd-b67b-bf8b01975c4c:
    displayName: Allowed locations
    description: Refuses a resource in any other region.
    mode: Indexed
    version: "1.1.0"
    metadata: {category: General, version: "1.1.0"}
    parameters:
      listOfAllowedLocations: {type: Array, metadata: {displayName: Allowed locations, strongType: location}}
      effect: {type: String, defaultValue: Deny, allowedValues: [Audit, Deny, Disabled], metadata: {displayName: Effect}}
    policyRule:
      if: {field: location, notIn: "[parameters('listOfAllowedLocations')]"}
      then: {effect: "[parameters('effect')]"}
