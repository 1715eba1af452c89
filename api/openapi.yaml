openapi: 3.1.0
info:
  title: Tenantry
  version: "1"
  summary: Azure governance across many tenants.
  description: |
    Ask for Lighthouse delegations, role assignments, policy and blueprints in any tenant under governance.
    A request is checked, stored, and then seen through against Azure Resource Manager (ARM).

    - JSON is camelCase, with ARM's name for a field wherever ARM has one. Unknown fields are refused, and `null` means absent.
    - Errors are RFC 9457 problems with a stable `code`, listing all faults at once.
    - Lists are newest first. Follow `nextLink` until it is absent.
servers:
  - url: /
    description: The server that serves this document.
security:
  - bearer: []
tags:
  - {name: requests, description: "Changes asked for, with their plans and approvals."}
  - {name: assignments, description: What Tenantry looks after.}
  - {name: tenants, description: The Entra tenants under governance.}
  - {name: audit, description: "The event log, and who has or had access."}
  - {name: service, description: The caller and the installation.}
  - {name: blueprints, description: "Blueprints in Azure's format: a draft, and immutable versions."}
  - {name: rollouts, description: "A list of requests repeated over many subscriptions, in waves."}
  - {name: webhooks, description: "Events sent to your endpoints, and messages taken from other systems."}
paths:
  /v1/me:
    get:
      operationId: getMe
      tags: [service]
      summary: Show the caller
      description: Who the token says is calling, and what the rules give that caller.
      responses:
        "200": {description: The caller., content: {application/json: {schema: {$ref: "#/components/schemas/Me"}}}}
        default: {$ref: "#/components/responses/Refusal"}
  /v1/installation:
    get:
      operationId: getInstallation
      tags: [service]
      summary: Show the installation
      description: Whether work is paused or halted everywhere.
      responses:
        "200": {$ref: "#/components/responses/InstallationState"}
        default: {$ref: "#/components/responses/Refusal"}
  /v1/installation/pause:
    post:
      operationId: pauseInstallation
      tags: [service]
      summary: Pause every tenant
      description: Stops grants everywhere. Removals and expiry go on. Needs `manageTenants` over all tenants.
      responses:
        "200": {$ref: "#/components/responses/InstallationState"}
        default: {$ref: "#/components/responses/Refusal"}
  /v1/installation/resume:
    post:
      operationId: resumeInstallation
      tags: [service]
      summary: Resume work everywhere
      description: Ends a pause of everything, and the halts that follow a restore, each tenant's included. Tenants paused one by one stay paused.
      responses:
        "200": {$ref: "#/components/responses/InstallationState"}
        default: {$ref: "#/components/responses/Refusal"}
  /v1/requests:
    post:
      operationId: submitRequest
      tags: [requests]
      summary: Submit a request
      description: Checks one change against Azure and the rules, and accepts it. An accepted request always reaches a final status.
      parameters:
        - $ref: "#/components/parameters/DryRun"
        - $ref: "#/components/parameters/IdempotencyKey"
        - $ref: "#/components/parameters/Prefer"
      requestBody:
        description: The change, with exactly one kind.
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/RequestInput"}}}
      responses:
        "200": {$ref: "#/components/responses/OneRequest"}
        "202": {$ref: "#/components/responses/Accepted"}
        default: {$ref: "#/components/responses/Refusal"}
    get:
      operationId: listRequests
      tags: [requests]
      summary: List requests
      description: The requests that the caller may read, newest first.
      parameters:
        - $ref: "#/components/parameters/TenantFilter"
        - $ref: "#/components/parameters/KindFilter"
        - {name: status, in: query, description: Only requests in this status., schema: {$ref: "#/components/schemas/RequestStatus"}}
        - {name: reference, in: query, description: Only requests with exactly this reference., schema: {type: string, maxLength: 256}, example: CHG-1042}
        - {name: rolloutId, in: query, description: Only the requests of this rollout., schema: {$ref: "#/components/schemas/Id"}}
        - {name: requestedBy, in: query, description: Only the caller's own requests., schema: {type: string, enum: [me]}, example: me}
        - {name: approvable, in: query, description: Only requests that wait for an approval that the caller can give., schema: {type: boolean}, example: true}
        - $ref: "#/components/parameters/Limit"
        - $ref: "#/components/parameters/Cursor"
      responses:
        "200": {$ref: "#/components/responses/ManyRequests"}
        default: {$ref: "#/components/responses/Refusal"}
  /v1/requests/batch:
    post:
      operationId: submitBatch
      tags: [requests]
      summary: Submit many requests
      description: Accepts all of them or none. A request may use what an earlier one in the batch creates, and then runs after it.
      parameters:
        - $ref: "#/components/parameters/DryRun"
        - $ref: "#/components/parameters/IdempotencyKey"
        - $ref: "#/components/parameters/Prefer"
      requestBody:
        description: The requests, in order.
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/Batch"}}}
      responses:
        "200": {$ref: "#/components/responses/ManyRequests"}
        "202": {$ref: "#/components/responses/ManyRequests"}
        default: {$ref: "#/components/responses/Refusal"}
  /v1/requests/{id}:
    get:
      operationId: getRequest
      tags: [requests]
      summary: Read a request
      description: The request with its plan and the state of each step.
      parameters:
        - $ref: "#/components/parameters/PathId"
        - $ref: "#/components/parameters/Prefer"
      responses:
        "200": {$ref: "#/components/responses/OneRequest"}
        default: {$ref: "#/components/responses/Refusal"}
  /v1/requests/{id}/cancel:
    post:
      operationId: cancelRequest
      tags: [requests]
      summary: Cancel a request
      description: Stops a request before its next step. A step that ARM is working on is finished first, and steps that are done stand.
      parameters:
        - $ref: "#/components/parameters/PathId"
        - $ref: "#/components/parameters/IdempotencyKey"
      responses:
        "200": {$ref: "#/components/responses/OneRequest"}
        default: {$ref: "#/components/responses/Refusal"}
  /v1/requests/{id}/approve:
    post:
      operationId: approveRequest
      tags: [requests]
      summary: Approve a request
      description: Approves the plan with this hash. Neither the requester nor a beneficiary can approve.
      parameters:
        - $ref: "#/components/parameters/PathId"
        - $ref: "#/components/parameters/IdempotencyKey"
      requestBody:
        description: The plan that was reviewed.
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/ApprovalInput"}}}
      responses:
        "200": {$ref: "#/components/responses/OneRequest"}
        default: {$ref: "#/components/responses/Refusal"}
  /v1/requests/{id}/reject:
    post:
      operationId: rejectRequest
      tags: [requests]
      summary: Reject a request
      description: Ends a request that awaits approval as `Canceled`, with the code `Rejected`.
      parameters:
        - $ref: "#/components/parameters/PathId"
        - $ref: "#/components/parameters/IdempotencyKey"
      requestBody:
        description: Why.
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/RejectionInput"}}}
      responses:
        "200": {$ref: "#/components/responses/OneRequest"}
        default: {$ref: "#/components/responses/Refusal"}
  /v1/requests/{id}/retry:
    post:
      operationId: retryRequest
      tags: [requests]
      summary: Retry a request
      description: Submits a failed or canceled request again, as a new one that is judged afresh and writes only what is left.
      parameters:
        - $ref: "#/components/parameters/PathId"
        - $ref: "#/components/parameters/IdempotencyKey"
        - $ref: "#/components/parameters/Prefer"
      responses:
        "202": {$ref: "#/components/responses/Accepted"}
        default: {$ref: "#/components/responses/Refusal"}
  /v1/assignments:
    get:
      operationId: listAssignments
      tags: [assignments]
      summary: List assignments
      description: What Tenantry looks after, or once did, newest first.
      parameters:
        - $ref: "#/components/parameters/TenantFilter"
        - $ref: "#/components/parameters/KindFilter"
        - {name: status, in: query, description: Only assignments in this status., schema: {$ref: "#/components/schemas/AssignmentStatus"}}
        - $ref: "#/components/parameters/PrincipalFilter"
        - {name: scope, in: query, description: Only assignments at exactly this scope., schema: {$ref: "#/components/schemas/Scope"}}
        - {name: azureId, in: query, description: "Only the assignment with this ARM id, bare or followed by `|` and the customer's tenant id.", schema: {$ref: "#/components/schemas/AzureId"}}
        - {name: expiresBefore, in: query, description: Only assignments that end before this time., schema: {$ref: "#/components/schemas/Time"}}
        - $ref: "#/components/parameters/Limit"
        - $ref: "#/components/parameters/Cursor"
      responses:
        "200": {description: A page of assignments., content: {application/json: {schema: {$ref: "#/components/schemas/AssignmentList"}}}}
        default: {$ref: "#/components/responses/Refusal"}
  /v1/assignments/{id}:
    get:
      operationId: getAssignment
      tags: [assignments]
      summary: Read an assignment
      description: The assignment with its content and the holds that keep it.
      parameters:
        - $ref: "#/components/parameters/PathId"
      responses:
        "200": {description: The assignment., content: {application/json: {schema: {$ref: "#/components/schemas/Assignment"}}}}
        default: {$ref: "#/components/responses/Refusal"}
  /v1/principals/{principalId}/offboard:
    post:
      operationId: offboardPrincipal
      tags: [assignments]
      summary: Offboard a principal
      description: Ends the principal's roles, narrows the delegations that name it, stops what it submitted, and ends its webhooks and console sessions, wherever the caller may. No rollout, retry or repair grants to it again. `warnings` lists what could not be ended.
      parameters:
        - {name: principalId, in: path, required: true, description: The principal's object id., schema: {$ref: "#/components/schemas/Guid"}}
        - $ref: "#/components/parameters/DryRun"
        - $ref: "#/components/parameters/IdempotencyKey"
      responses:
        "200": {$ref: "#/components/responses/ManyRequests"}
        "202": {$ref: "#/components/responses/ManyRequests"}
        default: {$ref: "#/components/responses/Refusal"}
  /v1/tenants:
    get:
      operationId: listTenants
      tags: [tenants]
      summary: List tenants
      description: The registered tenants in which the caller has any right, newest first.
      parameters:
        - $ref: "#/components/parameters/Limit"
        - $ref: "#/components/parameters/Cursor"
      responses:
        "200": {description: A page of tenants., content: {application/json: {schema: {$ref: "#/components/schemas/TenantList"}}}}
        default: {$ref: "#/components/responses/Refusal"}
  /v1/tenants/{tenantId}:
    get:
      operationId: getTenant
      tags: [tenants]
      summary: Read a tenant
      description: The tenant, with the subscriptions that ARM says are at home there.
      parameters:
        - $ref: "#/components/parameters/TenantId"
      responses:
        "200": {$ref: "#/components/responses/OneTenant"}
        default: {$ref: "#/components/responses/Refusal"}
    put:
      operationId: putTenant
      tags: [tenants]
      summary: Register or change a tenant
      description: Labels select rules, so the caller must be allowed to manage the tenant under both its old and its new labels.
      parameters:
        - $ref: "#/components/parameters/TenantId"
      requestBody:
        description: The tenant's settings.
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/TenantInput"}}}
      responses:
        "200": {$ref: "#/components/responses/OneTenant"}
        "201": {$ref: "#/components/responses/OneTenant"}
        default: {$ref: "#/components/responses/Refusal"}
    delete:
      operationId: deleteTenant
      tags: [tenants]
      summary: Delete a tenant
      description: Possible once nothing is held or queued there. Its requests and events are kept.
      parameters:
        - $ref: "#/components/parameters/TenantId"
      responses:
        "204": {description: The tenant is no longer registered.}
        default: {$ref: "#/components/responses/Refusal"}
  /v1/tenants/{tenantId}/pause:
    post:
      operationId: pauseTenant
      tags: [tenants]
      summary: Pause a tenant
      description: Stops grants in this tenant. Removals and expiry go on.
      parameters:
        - $ref: "#/components/parameters/TenantId"
      responses:
        "200": {$ref: "#/components/responses/OneTenant"}
        default: {$ref: "#/components/responses/Refusal"}
  /v1/tenants/{tenantId}/resume:
    post:
      operationId: resumeTenant
      tags: [tenants]
      summary: Resume a tenant
      description: Ends the tenant's pause and its halt, and lets the grants that were waiting run.
      parameters:
        - $ref: "#/components/parameters/TenantId"
      responses:
        "200": {$ref: "#/components/responses/OneTenant"}
        default: {$ref: "#/components/responses/Refusal"}
  /v1/tenants/{tenantId}/offboard:
    post:
      operationId: offboardTenant
      tags: [tenants]
      summary: Offboard a tenant
      description: Removes or releases everything that Tenantry looks after in the tenant, delegations last, and takes it out of every rollout. `warnings` says what access remains.
      parameters:
        - $ref: "#/components/parameters/TenantId"
        - $ref: "#/components/parameters/DryRun"
        - $ref: "#/components/parameters/IdempotencyKey"
      requestBody:
        description: What to do with the things in Azure.
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/OffboardInput"}}}
      responses:
        "200": {$ref: "#/components/responses/ManyRequests"}
        "202": {$ref: "#/components/responses/ManyRequests"}
        default: {$ref: "#/components/responses/Refusal"}
  /v1/discovery:
    get:
      operationId: getDiscovery
      tags: [tenants]
      summary: Discover tenants
      description: What the configured credentials can see. Needs the right to read or manage all tenants.
      responses:
        "200": {description: What was found., content: {application/json: {schema: {$ref: "#/components/schemas/Discovery"}}}}
        default: {$ref: "#/components/responses/Refusal"}
  /v1/events:
    get:
      operationId: listEvents
      tags: [audit]
      summary: Follow the event log
      description: CloudEvents in the order of their commits, oldest first. `nextLink` is always there, and a reader that follows it misses none.
      parameters:
        - $ref: "#/components/parameters/TenantFilter"
        - {name: subject, in: query, description: "Only events about this request, assignment or rollout.", schema: {$ref: "#/components/schemas/Id"}}
        - $ref: "#/components/parameters/Limit"
        - $ref: "#/components/parameters/Cursor"
      responses:
        "200": {description: A page of events., content: {application/json: {schema: {$ref: "#/components/schemas/EventList"}}}}
        default: {$ref: "#/components/responses/Refusal"}
  /v1/access:
    get:
      operationId: listAccess
      tags: [audit]
      summary: Who has which role now
      description: Read from Azure, with the Lighthouse grants that Azure's own list leaves out. CSV holds all rows, unpaged.
      parameters:
        - {name: tenantId, in: query, required: true, description: The tenant to read., schema: {$ref: "#/components/schemas/Guid"}}
        - $ref: "#/components/parameters/PrincipalFilter"
        - $ref: "#/components/parameters/Format"
        - $ref: "#/components/parameters/Accept"
        - $ref: "#/components/parameters/Limit"
        - $ref: "#/components/parameters/Cursor"
      responses:
        "200":
          description: The grants.
          content:
            application/json: {schema: {$ref: "#/components/schemas/AccessList"}}
            text/csv: {schema: {$ref: "#/components/schemas/Csv"}}
        default: {$ref: "#/components/responses/Refusal"}
  /v1/access/history:
    get:
      operationId: listAccessHistory
      tags: [audit]
      summary: Who held what, and who approved it
      description: Every hold from Tenantry's records, newest first. CSV holds all rows, unpaged.
      parameters:
        - $ref: "#/components/parameters/TenantFilter"
        - $ref: "#/components/parameters/PrincipalFilter"
        - $ref: "#/components/parameters/KindFilter"
        - {name: at, in: query, description: Only holds that were in force at this time., schema: {$ref: "#/components/schemas/Time"}}
        - $ref: "#/components/parameters/Format"
        - $ref: "#/components/parameters/Accept"
        - $ref: "#/components/parameters/Limit"
        - $ref: "#/components/parameters/Cursor"
      responses:
        "200":
          description: The holds.
          content:
            application/json: {schema: {$ref: "#/components/schemas/HoldRecordList"}}
            text/csv: {schema: {$ref: "#/components/schemas/Csv"}}
        default: {$ref: "#/components/responses/Refusal"}
  /v1/blueprints:
    get:
      operationId: listBlueprints
      tags: [blueprints]
      summary: List blueprints
      description: Every blueprint, newest first, without its content. Lists, drafts and diffs need `read` or `publishBlueprints` over all tenants.
      parameters:
        - $ref: "#/components/parameters/Limit"
        - $ref: "#/components/parameters/Cursor"
      responses:
        "200": {description: A page of blueprints., content: {application/json: {schema: {$ref: "#/components/schemas/BlueprintList"}}}}
        default: {$ref: "#/components/responses/Refusal"}
  /v1/blueprints/{name}:
    get:
      operationId: getBlueprint
      tags: [blueprints]
      summary: Read a draft
      description: The draft as it is stored, which is without secrets.
      parameters:
        - {name: name, in: path, required: true, description: "The blueprint's name, in any letter case.", schema: {$ref: "#/components/schemas/BlueprintName"}}
      responses:
        "200": {description: The draft., content: {application/json: {schema: {$ref: "#/components/schemas/Blueprint"}}}}
        default: {$ref: "#/components/responses/Refusal"}
    put:
      operationId: putBlueprint
      tags: [blueprints]
      summary: Save a draft
      description: A draft may be unfinished. Secrets are taken out before it is stored, and `notes` says where. Needs `publishBlueprints` over all tenants.
      parameters:
        - {name: name, in: path, required: true, description: "The blueprint's name, in any letter case.", schema: {$ref: "#/components/schemas/BlueprintName"}}
      requestBody:
        description: The definition in Azure's format.
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/BlueprintInput"}}}
      responses:
        "200": {description: The draft was replaced., content: {application/json: {schema: {$ref: "#/components/schemas/Blueprint"}}}}
        "201": {description: The blueprint is new., content: {application/json: {schema: {$ref: "#/components/schemas/Blueprint"}}}}
        default: {$ref: "#/components/responses/Refusal"}
    delete:
      operationId: deleteBlueprint
      tags: [blueprints]
      summary: Delete a blueprint
      description: Deletes the draft and every version. Refused while it is assigned, or a request to assign it is unfinished.
      parameters:
        - {name: name, in: path, required: true, description: "The blueprint's name, in any letter case.", schema: {$ref: "#/components/schemas/BlueprintName"}}
      responses:
        "204": {description: The blueprint is gone.}
        default: {$ref: "#/components/responses/Refusal"}
  /v1/blueprints/{name}/versions:
    post:
      operationId: publishBlueprint
      tags: [blueprints]
      summary: Publish the draft
      description: Checks all that does not depend on a target; faults point into the draft. A version never changes, so the same content again answers 200 and other content 409.
      parameters:
        - {name: name, in: path, required: true, description: "The blueprint's name, in any letter case.", schema: {$ref: "#/components/schemas/BlueprintName"}}
        - $ref: "#/components/parameters/IdempotencyKey"
      requestBody:
        description: The version to make.
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/BlueprintVersionInput"}}}
      responses:
        "200": {description: The version was there already with this content., content: {application/json: {schema: {$ref: "#/components/schemas/BlueprintVersion"}}}}
        "201": {description: The version is published., content: {application/json: {schema: {$ref: "#/components/schemas/BlueprintVersion"}}}}
        default: {$ref: "#/components/responses/Refusal"}
    get:
      operationId: listBlueprintVersions
      tags: [blueprints]
      summary: List versions
      description: The published versions, newest first, without their content.
      parameters:
        - {name: name, in: path, required: true, description: "The blueprint's name, in any letter case.", schema: {$ref: "#/components/schemas/BlueprintName"}}
        - $ref: "#/components/parameters/Limit"
        - $ref: "#/components/parameters/Cursor"
      responses:
        "200": {description: A page of versions., content: {application/json: {schema: {$ref: "#/components/schemas/BlueprintVersionList"}}}}
        default: {$ref: "#/components/responses/Refusal"}
  /v1/blueprints/{name}/versions/{version}:
    get:
      operationId: getBlueprintVersion
      tags: [blueprints]
      summary: Read a version
      description: Its `properties` and `artifacts` are the whole definition, from which a client writes a folder. Whoever may request a `blueprintAssignment` may read a version and its schema, unless it has the id of a tenant in which they have no right, or of its subscriptions.
      parameters:
        - {name: name, in: path, required: true, description: "The blueprint's name, in any letter case.", schema: {$ref: "#/components/schemas/BlueprintName"}}
        - {name: version, in: path, required: true, description: "A published version, in any letter case.", schema: {$ref: "#/components/schemas/BlueprintVersionName"}}
      responses:
        "200": {description: The version., content: {application/json: {schema: {$ref: "#/components/schemas/BlueprintVersion"}}}}
        default: {$ref: "#/components/responses/Refusal"}
  /v1/blueprints/{name}/versions/{version}/schema:
    get:
      operationId: getBlueprintSchema
      tags: [blueprints]
      summary: Describe a version's parameters
      description: A JSON Schema of the `parameters` of an assignment, from which a portal can draw a form.
      parameters:
        - {name: name, in: path, required: true, description: "The blueprint's name, in any letter case.", schema: {$ref: "#/components/schemas/BlueprintName"}}
        - {name: version, in: path, required: true, description: "A published version, in any letter case.", schema: {$ref: "#/components/schemas/BlueprintVersionName"}}
      responses:
        "200": {description: The JSON Schema., content: {application/json: {schema: {$ref: "#/components/schemas/BlueprintSchema"}}}}
        default: {$ref: "#/components/responses/Refusal"}
  /v1/blueprints/{name}/versions/{version}/diff:
    get:
      operationId: diffBlueprintVersions
      tags: [blueprints]
      summary: Compare two versions
      description: What changed on the way from another version to this one.
      parameters:
        - {name: name, in: path, required: true, description: "The blueprint's name, in any letter case.", schema: {$ref: "#/components/schemas/BlueprintName"}}
        - {name: version, in: path, required: true, description: "A published version, in any letter case.", schema: {$ref: "#/components/schemas/BlueprintVersionName"}}
        - {name: from, in: query, required: true, description: The version to compare with., schema: {$ref: "#/components/schemas/BlueprintVersionName"}}
      responses:
        "200": {description: The changes., content: {application/json: {schema: {$ref: "#/components/schemas/BlueprintDiff"}}}}
        default: {$ref: "#/components/responses/Refusal"}
  /v1/requests/{id}/template:
    get:
      operationId: getRequestTemplate
      tags: [requests]
      summary: Get the customer's template
      description: For a delegation that is `AwaitingCustomer`, the ARM template that the customer deploys to the subscription. It takes no parameters.
      parameters:
        - $ref: "#/components/parameters/PathId"
      responses:
        "200": {description: A subscription-level ARM template., content: {application/json: {schema: {$ref: "#/components/schemas/JsonObject"}}}}
        default: {$ref: "#/components/responses/Refusal"}
  /v1/tenants/{tenantId}/verify:
    post:
      operationId: verifyTenant
      tags: [tenants]
      summary: Verify a tenant
      description: Asks Azure what Tenantry can do in each subscription, and says what is missing and which delegation would fix it. It changes nothing.
      parameters:
        - $ref: "#/components/parameters/TenantId"
      requestBody:
        description: What else to check.
        required: false
        content: {application/json: {schema: {$ref: "#/components/schemas/VerifyInput"}}}
      responses:
        "200": {description: What was found., content: {application/json: {schema: {$ref: "#/components/schemas/Verification"}}}}
        default: {$ref: "#/components/responses/Refusal"}
  /v1/tenants/{tenantId}/sweep:
    post:
      operationId: sweepTenant
      tags: [tenants]
      summary: Compare a tenant with Azure
      description: Compares every assignment in the tenant with Azure now, and answers once their statuses are up to date. Needs `manageTenants`.
      parameters:
        - $ref: "#/components/parameters/TenantId"
      responses:
        "200": {description: What the sweep found., content: {application/json: {schema: {$ref: "#/components/schemas/SweepReport"}}}}
        default: {$ref: "#/components/responses/Refusal"}
  /v1/tenants/{tenantId}/unmanaged:
    get:
      operationId: listUnmanaged
      tags: [tenants]
      summary: List what could be adopted
      description: |
        Reads from Azure what exists in the tenant's subscriptions and is not looked after, each with a request that adopts it
        without a write. The list is in an order in which those requests can be submitted. Needs `read`.
      parameters:
        - $ref: "#/components/parameters/TenantId"
        - $ref: "#/components/parameters/KindFilter"
        - $ref: "#/components/parameters/Limit"
        - $ref: "#/components/parameters/Cursor"
      responses:
        "200": {description: What is not looked after., content: {application/json: {schema: {$ref: "#/components/schemas/UnmanagedList"}}}}
        default: {$ref: "#/components/responses/Refusal"}
  /v1/rollouts:
    post:
      operationId: submitRollout
      tags: [rollouts]
      summary: Submit a rollout
      description: Freezes the targets, and plans and judges each. It is refused if the rules refuse any target, or if more than `maxFailures` cannot take the change.
      parameters:
        - $ref: "#/components/parameters/DryRun"
        - $ref: "#/components/parameters/IdempotencyKey"
        - $ref: "#/components/parameters/Prefer"
      requestBody:
        description: The targets and what to run on each.
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/RolloutInput"}}}
      responses:
        "200": {description: "What would be done, with each target in `preview`.", content: {application/json: {schema: {$ref: "#/components/schemas/Rollout"}}}}
        "202":
          description: The rollout is stored.
          headers:
            Location: {description: The rollout's URL., required: true, schema: {type: string}}
            Operation-Location: {description: "The same URL, for Azure's pollers.", required: true, schema: {type: string}}
          content: {application/json: {schema: {$ref: "#/components/schemas/Rollout"}}}
        default: {$ref: "#/components/responses/Refusal"}
    get:
      operationId: listRollouts
      tags: [rollouts]
      summary: List rollouts
      description: The rollouts that the caller may see, newest first, without their `targets`, `requests` and `overrides`.
      parameters:
        - {name: status, in: query, description: Only rollouts in this status., schema: {$ref: "#/components/schemas/RolloutStatus"}}
        - {name: approvable, in: query, description: Only rollouts that wait for an approval that the caller can give., schema: {type: boolean}, example: true}
        - $ref: "#/components/parameters/Limit"
        - $ref: "#/components/parameters/Cursor"
      responses:
        "200": {description: A page of rollouts., content: {application/json: {schema: {$ref: "#/components/schemas/RolloutList"}}}}
        default: {$ref: "#/components/responses/Refusal"}
  /v1/rollouts/{id}:
    get:
      operationId: getRollout
      tags: [rollouts]
      summary: Read a rollout
      description: Its counts, and its failures by cause. Its caller, its approvers and those who may read all of its tenants can see it.
      parameters:
        - $ref: "#/components/parameters/PathId"
        - $ref: "#/components/parameters/Prefer"
      responses:
        "200": {description: The rollout., content: {application/json: {schema: {$ref: "#/components/schemas/Rollout"}}}}
        default: {$ref: "#/components/responses/Refusal"}
  /v1/rollouts/{id}/targets:
    get:
      operationId: listRolloutTargets
      tags: [rollouts]
      summary: List a rollout's targets
      description: In the order in which they run. Steps come without their bodies.
      parameters:
        - $ref: "#/components/parameters/PathId"
        - {name: status, in: query, description: Only targets in this status., schema: {$ref: "#/components/schemas/RolloutTargetStatus"}}
        - $ref: "#/components/parameters/Limit"
        - $ref: "#/components/parameters/Cursor"
      responses:
        "200": {description: A page of targets., content: {application/json: {schema: {$ref: "#/components/schemas/RolloutTargetList"}}}}
        default: {$ref: "#/components/responses/Refusal"}
  /v1/rollouts/{id}/targets/{subscriptionId}:
    get:
      operationId: getRolloutTarget
      tags: [rollouts]
      summary: Read a rollout's target
      description: One target, with the body of each step.
      parameters:
        - $ref: "#/components/parameters/PathId"
        - {name: subscriptionId, in: path, required: true, description: The subscription's id., schema: {$ref: "#/components/schemas/Guid"}}
      responses:
        "200": {description: The target., content: {application/json: {schema: {$ref: "#/components/schemas/RolloutTarget"}}}}
        default: {$ref: "#/components/responses/Refusal"}
  /v1/rollouts/{id}/plans:
    get:
      operationId: listRolloutPlans
      tags: [rollouts]
      summary: List a rollout's distinct plans
      description: What an approver reads. While the rollout awaits approval, only the targets that the approval is for are counted.
      parameters:
        - $ref: "#/components/parameters/PathId"
        - $ref: "#/components/parameters/Limit"
        - $ref: "#/components/parameters/Cursor"
      responses:
        "200": {description: "A page of plans, in the order of their first targets.", content: {application/json: {schema: {$ref: "#/components/schemas/DistinctPlanList"}}}}
        default: {$ref: "#/components/responses/Refusal"}
  /v1/rollouts/{id}/approve:
    post:
      operationId: approveRollout
      tags: [rollouts]
      summary: Approve a rollout
      description: Approves every target's plan at once. Neither the requester nor a beneficiary can approve.
      parameters:
        - $ref: "#/components/parameters/PathId"
        - $ref: "#/components/parameters/IdempotencyKey"
      requestBody:
        description: The plan that was reviewed.
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/ApprovalInput"}}}
      responses:
        "200": {description: The rollout., content: {application/json: {schema: {$ref: "#/components/schemas/Rollout"}}}}
        default: {$ref: "#/components/responses/Refusal"}
  /v1/rollouts/{id}/reject:
    post:
      operationId: rejectRollout
      tags: [rollouts]
      summary: Reject a rollout
      description: Ends a rollout that awaits approval as `Canceled`, with the code `Rejected`.
      parameters:
        - $ref: "#/components/parameters/PathId"
        - $ref: "#/components/parameters/IdempotencyKey"
      requestBody:
        description: Why.
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/RejectionInput"}}}
      responses:
        "200": {description: The rollout., content: {application/json: {schema: {$ref: "#/components/schemas/Rollout"}}}}
        default: {$ref: "#/components/responses/Refusal"}
  /v1/rollouts/{id}/pause:
    post:
      operationId: pauseRollout
      tags: [rollouts]
      summary: Pause a rollout
      description: Starts no more targets. Those that are running finish.
      parameters:
        - $ref: "#/components/parameters/PathId"
        - $ref: "#/components/parameters/IdempotencyKey"
      responses:
        "200": {description: The rollout., content: {application/json: {schema: {$ref: "#/components/schemas/Rollout"}}}}
        default: {$ref: "#/components/responses/Refusal"}
  /v1/rollouts/{id}/resume:
    post:
      operationId: resumeRollout
      tags: [rollouts]
      summary: Resume a rollout
      description: Goes on after any pause, and accepts the failures so far.
      parameters:
        - $ref: "#/components/parameters/PathId"
        - $ref: "#/components/parameters/IdempotencyKey"
      responses:
        "200": {description: The rollout., content: {application/json: {schema: {$ref: "#/components/schemas/Rollout"}}}}
        default: {$ref: "#/components/responses/Refusal"}
  /v1/rollouts/{id}/cancel:
    post:
      operationId: cancelRollout
      tags: [rollouts]
      summary: Cancel a rollout
      description: Cancels the targets that have not ended. What is done stands.
      parameters:
        - $ref: "#/components/parameters/PathId"
        - $ref: "#/components/parameters/IdempotencyKey"
      responses:
        "200": {description: The rollout., content: {application/json: {schema: {$ref: "#/components/schemas/Rollout"}}}}
        default: {$ref: "#/components/responses/Refusal"}
  /v1/rollouts/{id}/retry:
    post:
      operationId: retryRollout
      tags: [rollouts]
      summary: Retry a rollout's failures
      description: Plans and runs the failed targets again, in the same rollout, which then goes on.
      parameters:
        - $ref: "#/components/parameters/PathId"
        - $ref: "#/components/parameters/IdempotencyKey"
        - $ref: "#/components/parameters/Prefer"
      responses:
        "202":
          description: The same rollout.
          headers:
            Location: {description: The rollout's URL., required: true, schema: {type: string}}
            Operation-Location: {description: "The same URL, for Azure's pollers.", required: true, schema: {type: string}}
          content: {application/json: {schema: {$ref: "#/components/schemas/Rollout"}}}
        default: {$ref: "#/components/responses/Refusal"}
  /v1/rollouts/{id}/rollback:
    post:
      operationId: rollbackRollout
      tags: [rollouts]
      summary: Roll a rollout back
      description: Cancels what is left of it, and starts a new rollout that puts back what each target had before. A target that something later has changed is left alone, and fails as `Superseded`.
      parameters:
        - $ref: "#/components/parameters/PathId"
        - $ref: "#/components/parameters/IdempotencyKey"
        - $ref: "#/components/parameters/Prefer"
      responses:
        "202":
          description: The new rollout, which has `rollbackOf`.
          headers:
            Location: {description: The rollout's URL., required: true, schema: {type: string}}
            Operation-Location: {description: "The same URL, for Azure's pollers.", required: true, schema: {type: string}}
          content: {application/json: {schema: {$ref: "#/components/schemas/Rollout"}}}
        default: {$ref: "#/components/responses/Refusal"}
  /v1/webhooks:
    post:
      operationId: createWebhook
      tags: [webhooks]
      summary: Create a webhook
      description: Sends the events from now on to a URL, as far as the caller may read them at the time of delivery. Only this answer has the secret.
      parameters:
        - $ref: "#/components/parameters/IdempotencyKey"
      requestBody:
        description: Where to send which events.
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/WebhookInput"}}}
      responses:
        "201": {description: "The webhook, with its secret.", content: {application/json: {schema: {$ref: "#/components/schemas/Webhook"}}}}
        default: {$ref: "#/components/responses/Refusal"}
    get:
      operationId: listWebhooks
      tags: [webhooks]
      summary: List webhooks
      description: The caller's own webhooks, newest first. A caller with `manageTenants` over all tenants sees everybody's.
      parameters:
        - $ref: "#/components/parameters/Limit"
        - $ref: "#/components/parameters/Cursor"
      responses:
        "200": {description: A page of webhooks., content: {application/json: {schema: {$ref: "#/components/schemas/WebhookList"}}}}
        default: {$ref: "#/components/responses/Refusal"}
  /v1/webhooks/{id}:
    get:
      operationId: getWebhook
      tags: [webhooks]
      summary: Read a webhook
      description: The webhook, and how far delivery has come.
      parameters:
        - $ref: "#/components/parameters/PathId"
      responses:
        "200": {description: The webhook., content: {application/json: {schema: {$ref: "#/components/schemas/Webhook"}}}}
        default: {$ref: "#/components/responses/Refusal"}
    delete:
      operationId: deleteWebhook
      tags: [webhooks]
      summary: Delete a webhook
      description: Ends delivery, retries included, and deletes the delivery log.
      parameters:
        - $ref: "#/components/parameters/PathId"
      responses:
        "204": {description: The webhook is gone.}
        default: {$ref: "#/components/responses/Refusal"}
  /v1/webhooks/{id}/rotate:
    post:
      operationId: rotateWebhookSecret
      tags: [webhooks]
      summary: Rotate a webhook's secret
      description: Makes a new secret. For 24 hours each delivery is signed with the old one too.
      parameters:
        - $ref: "#/components/parameters/PathId"
        - $ref: "#/components/parameters/IdempotencyKey"
      responses:
        "200": {description: "The webhook, with its new secret.", content: {application/json: {schema: {$ref: "#/components/schemas/Webhook"}}}}
        default: {$ref: "#/components/responses/Refusal"}
  /v1/webhooks/{id}/ping:
    post:
      operationId: pingWebhook
      tags: [webhooks]
      summary: Test a webhook
      description: Sends one signed `tenantry.webhook.ping` now, and says how that went. It is neither retried nor logged.
      parameters:
        - $ref: "#/components/parameters/PathId"
      responses:
        "200": {description: How the ping went., content: {application/json: {schema: {$ref: "#/components/schemas/Delivery"}}}}
        default: {$ref: "#/components/responses/Refusal"}
  /v1/webhooks/{id}/replay:
    post:
      operationId: replayWebhook
      tags: [webhooks]
      summary: Send events again
      description: Sends again, now, every delivery that has failed or awaits a retry. With `from`, it also goes back to that event and sends all since.
      parameters:
        - $ref: "#/components/parameters/PathId"
        - $ref: "#/components/parameters/IdempotencyKey"
        - {name: from, in: query, description: The id of the first event to send again. It may be older than the webhook., schema: {type: string, pattern: "^[1-9][0-9]{0,17}$", maxLength: 18}, example: "1042"}
      responses:
        "202": {description: The events will be sent., content: {application/json: {schema: {$ref: "#/components/schemas/Webhook"}}}}
        default: {$ref: "#/components/responses/Refusal"}
  /v1/webhooks/{id}/deliveries:
    get:
      operationId: listDeliveries
      tags: [webhooks]
      summary: Read the delivery log
      description: One entry for each event that was tried and that the caller may read, newest first. The last 1,000 successes and 10,000 failures are kept.
      parameters:
        - $ref: "#/components/parameters/PathId"
        - {name: status, in: query, description: Only deliveries in this status., schema: {$ref: "#/components/schemas/DeliveryStatus"}}
        - $ref: "#/components/parameters/Limit"
        - $ref: "#/components/parameters/Cursor"
      responses:
        "200": {description: A page of deliveries., content: {application/json: {schema: {$ref: "#/components/schemas/DeliveryList"}}}}
        default: {$ref: "#/components/responses/Refusal"}
  /v1/hooks/{name}:
    post:
      operationId: receiveHook
      tags: [webhooks]
      summary: Take a message from another system
      description: |
        A hook is declared in the configuration, with the caller that it acts as. A redelivery makes no second request.

        - A `standardWebhooks` hook takes a `RequestInput`, signed in the headers `webhook-id`, `webhook-timestamp` and `webhook-signature`, and answers 202.
        - An `eventGrid` hook takes events in either of Event Grid's schemas, with Event Grid's Entra token and `aeg-subscription-name`, and answers 200.
      security: []
      parameters:
        - {name: name, in: path, required: true, description: The hook's name in the configuration., schema: {type: string, maxLength: 128}, example: tickets}
      requestBody:
        description: JSON, of whatever media type the sender gives it.
        required: true
        content: {"*/*": {schema: {$ref: "#/components/schemas/HookMessage"}}}
      responses:
        "200": {description: Event Grid's events were taken., content: {application/json: {schema: {$ref: "#/components/schemas/HookReceipt"}}}}
        "202": {$ref: "#/components/responses/Accepted"}
        default: {$ref: "#/components/responses/Refusal"}
    options:
      operationId: validateHook
      tags: [webhooks]
      summary: Consent to CloudEvents
      description: The handshake that Event Grid makes before it delivers in the CloudEvents schema.
      security: []
      parameters:
        - {name: name, in: path, required: true, description: The hook's name in the configuration., schema: {type: string, maxLength: 128}, example: azure}
        - {name: WebHook-Request-Origin, in: header, required: true, description: The sending system., schema: {type: string, maxLength: 256}, example: eventgrid.azure.net}
      responses:
        "200":
          description: The hook takes deliveries.
          headers:
            WebHook-Allowed-Origin: {description: The origin that asked., required: true, schema: {type: string}}
            WebHook-Allowed-Rate: {description: "Always `*`.", required: true, schema: {type: string}}
            Allow: {description: Always `POST`., required: true, schema: {type: string}}
        default: {$ref: "#/components/responses/Refusal"}
webhooks:
  event:
    post:
      operationId: deliverEvent
      tags: [webhooks]
      summary: An event, sent to your endpoint
      description: One CloudEvent, signed as Standard Webhooks. Events come at least once and in no fixed order. Answer within 10 seconds.
      security: []
      parameters:
        - {name: webhook-id, in: header, required: true, description: The same each time that this event is sent., schema: {type: string}, example: evt_1042_1803891601000000}
        - {name: webhook-timestamp, in: header, required: true, description: "When this attempt was signed, in Unix seconds.", schema: {type: string}, example: "1803891601"}
        - {name: webhook-signature, in: header, required: true, description: "One signature for each secret in use, with spaces between.", schema: {type: string}, example: "v1,c2lnbmF0dXJlIG9mIGlkLCB0aW1lIGFuZCBib2R5Li4="}
      requestBody:
        description: The event.
        required: true
        content: {application/cloudevents+json: {schema: {$ref: "#/components/schemas/Event"}}}
      responses:
        "2XX": {description: The event is delivered.}
        default: {description: "Any other answer, a redirect too, is retried for a day."}
components:
  securitySchemes:
    bearer: {type: http, scheme: bearer, bearerFormat: JWT, description: "An Entra access token, v1 or v2, for Tenantry's audience."}
  parameters:
    PathId: {name: id, in: path, required: true, description: The id that Tenantry gave it., schema: {type: string, maxLength: 128}, example: req_xo53xoyaabaabaaaaaaaaaaaaaazj3fzpb4xrdwhqzvl4uyc3gga}
    TenantId: {name: tenantId, in: path, required: true, description: The Entra tenant's id., schema: {$ref: "#/components/schemas/Guid"}}
    TenantFilter: {name: tenantId, in: query, description: Only this tenant., schema: {$ref: "#/components/schemas/Guid"}}
    PrincipalFilter: {name: principalId, in: query, description: Only roles of this principal., schema: {$ref: "#/components/schemas/Guid"}}
    KindFilter: {name: kind, in: query, description: Only this kind., schema: {$ref: "#/components/schemas/Kind"}}
    DryRun: {name: dryRun, in: query, description: "Answer 200 with what would be done, and store nothing.", schema: {type: boolean}, example: true}
    Limit: {name: limit, in: query, description: The most entries on a page. The default is 100., schema: {type: integer, minimum: 1, maximum: 1000}, example: 100}
    Cursor: {name: cursor, in: query, description: Where to go on. Take it from `nextLink`., schema: {type: string, maxLength: 256}, example: "1042"}
    Format: {name: format, in: query, description: The format of the answer. It wins over `Accept`., schema: {$ref: "#/components/schemas/ExportFormat"}}
    Accept: {name: Accept, in: header, description: "`text/csv` asks for CSV.", schema: {type: string}, example: text/csv}
    IdempotencyKey:
      name: Idempotency-Key
      in: header
      description: For one caller and seven days, the same key and body give the first answer again. Another body gives 422.
      schema: {type: string, minLength: 1, maxLength: 255}
      example: order-7781
    Prefer: {name: Prefer, in: header, description: "`wait=N` holds the answer for up to N seconds (60 at most), until the request is final or needs a person.", schema: {type: string}, example: wait=30}
  responses:
    Refusal:
      description: |
        400 malformed; 401 no valid token; 403 refused by the rules; 404 absent or not yours to see; 409 the wrong state;
        413 too large; 422 well formed but wrong; 429 and 503 come with `Retry-After`.
      content: {application/problem+json: {schema: {$ref: "#/components/schemas/Problem"}}}
    OneRequest: {description: The request., content: {application/json: {schema: {$ref: "#/components/schemas/Request"}}}}
    ManyRequests: {description: The requests., content: {application/json: {schema: {$ref: "#/components/schemas/RequestList"}}}}
    Accepted:
      description: The request is stored and will be seen through.
      headers:
        Location: {description: The request's URL., required: true, schema: {type: string}}
        Operation-Location: {description: "The same URL, for Azure's pollers.", required: true, schema: {type: string}}
      content: {application/json: {schema: {$ref: "#/components/schemas/Request"}}}
    OneTenant: {description: The tenant., content: {application/json: {schema: {$ref: "#/components/schemas/Tenant"}}}}
    InstallationState: {description: The installation., content: {application/json: {schema: {$ref: "#/components/schemas/Installation"}}}}
  schemas:
    Guid: {type: string, format: uuid, description: A GUID in any letter case., examples: [bbbbbbbb-0000-4000-8000-000000000000]}
    Id: {type: string, minLength: 1, maxLength: 128, description: An opaque id that starts with its type., examples: [asg_xo53xoyaabaabaaaaaaaaaaaaaazj3fzpb4xrdwhqzvl4uyc3gga]}
    Time: {type: string, format: date-time, description: "An RFC 3339 time, with its offset.", examples: ["2027-03-01T17:00:00Z"]}
    Duration: {type: string, minLength: 1, maxLength: 64, description: "An ISO 8601 duration of weeks, days, hours, minutes and seconds.", examples: [PT8H]}
    Scope: {type: string, maxLength: 2048, description: "An ARM scope: `/`, a management group, a subscription, a resource group or a resource.", examples: [/subscriptions/bbbbbbbb-1111-4000-8000-000000000001/resourceGroups/rg-app]}
    AzureId: {type: string, minLength: 1, maxLength: 2400, description: A full ARM id., examples: [/providers/Microsoft.Authorization/policyDefinitions/cd3aa116-8754-49c9-a813-ad46512ece54]}
    RoleId: {type: string, minLength: 1, maxLength: 2400, description: A role definition's GUID or full ARM id., examples: [acdd72a7-3385-48ef-bd42-f606fba81ae7]}
    Reason: {type: string, maxLength: 2048, description: "Why, for approvers and the audit trail.", examples: [Tagging baseline]}
    Reference: {type: string, maxLength: 256, description: "The caller's own reference, such as a ticket.", examples: [CHG-1042]}
    NextLink: {type: string, description: The absolute URL of the next page., examples: ["https://tenantry.example/v1/requests?cursor=1042"]}
    Csv: {type: string, description: "Rows under a header. A cell that a spreadsheet could run as a formula starts with `'`.", examples: ["principalId,roleDefinitionId,scope\n"]}
    ExportFormat: {type: string, enum: [json, csv], description: The format of an export., examples: [csv]}
    Json: {description: "Any JSON value, carried to ARM digit for digit.", x-go-type: json.RawMessage, examples: [project]}
    JsonObject: {type: object, additionalProperties: true, description: "Any JSON object, carried to ARM digit for digit.", x-go-type: json.RawMessage, examples: [{category: Tags}]}
    Parameters:
      type: object
      description: Values by name. An object whose only key is `value` (or, in a blueprint, `reference`) is a wrapper; anything else is the value itself.
      maxProperties: 1000
      additionalProperties: {$ref: "#/components/schemas/Json"}
      examples: [{tagName: project}]
    Labels:
      type: object
      description: Labels, by which rules and rollouts select tenants.
      maxProperties: 64
      propertyNames: {minLength: 1, maxLength: 128}
      additionalProperties: {type: string, maxLength: 256}
      examples: [{tier: gold}]
    Kind:
      type: string
      description: What a request asks for.
      enum: [roleAssignment, delegation, policyAssignment, policyDefinition, policySetDefinition, policyExemption, remediation, blueprintAssignment, removal]
      examples: [roleAssignment]
    Problem:
      type: object
      description: An RFC 9457 problem.
      required: [type, title, status, code, detail, errors]
      properties:
        type: {type: string, description: "Always `about:blank`: branch on `code`."}
        title: {type: string, description: The HTTP status in words.}
        status: {type: integer, description: The HTTP status.}
        code: {type: string, description: "A stable code, that of the first fault."}
        detail: {type: string, description: "What is wrong, and the way out."}
        errors: {type: array, description: Every fault that was found., items: {$ref: "#/components/schemas/Fault"}}
      examples:
        - {type: "about:blank", title: Unprocessable Entity, status: 422, code: InvalidScope, detail: The scope is empty., errors: [{pointer: /roleAssignment/scope, code: InvalidScope, detail: The scope is empty.}]}
    Fault:
      type: object
      description: One thing that is wrong with a call.
      required: [pointer, code, detail]
      properties:
        pointer: {type: string, description: A JSON pointer into the body; empty where the fault is not in one field.}
        code: {type: string, description: A stable code.}
        detail: {type: string, description: "What is wrong, and the way out."}
      examples: [{pointer: /roleAssignment/scope, code: InvalidScope, detail: The scope is empty.}]
    Actor:
      type: object
      description: Who did something. Tenantry's own work has `system` and no ids.
      properties:
        tenantId: {$ref: "#/components/schemas/Guid"}
        objectId: {$ref: "#/components/schemas/Guid"}
        name: {type: string, description: "A name to show, never used to decide anything."}
        system: {type: string, description: "The part of Tenantry that acted, such as `expiry`."}
      examples: [{tenantId: aaaaaaaa-0000-4000-8000-000000000000, objectId: aaaaaaaa-3333-4000-8000-000000000001, name: admin}]
    OnBehalfOf:
      type: object
      description: The user for whom a portal acts. A rule must allow it, and both are recorded.
      x-go-type-skip-optional-pointer: false
      additionalProperties: false
      required: [objectId]
      properties:
        objectId: {$ref: "#/components/schemas/Guid"}
        tenantId: {$ref: "#/components/schemas/Guid", description: "The user's tenant, by default the portal's."}
        name: {type: string, maxLength: 256, description: A name to show.}
      examples: [{objectId: dddddddd-3333-4000-8000-000000000001}]
    Me:
      type: object
      description: The caller and its rights.
      required: [tenantId, objectId, rights]
      properties:
        tenantId: {$ref: "#/components/schemas/Guid"}
        objectId: {$ref: "#/components/schemas/Guid"}
        name: {type: string, description: The name in the token.}
        groups: {type: array, description: The groups in the token., items: {$ref: "#/components/schemas/Guid"}}
        roles: {type: array, description: The app roles in the token., items: {type: string}}
        rights: {type: array, description: One entry for each rule that names the caller., items: {$ref: "#/components/schemas/Entitlement"}}
      examples: [{tenantId: aaaaaaaa-0000-4000-8000-000000000000, objectId: aaaaaaaa-3333-4000-8000-000000000002, rights: [{rule: auditors, rights: [read], allTenants: true}]}]
    Entitlement:
      type: object
      description: What one rule gives the caller.
      required: [rule, rights]
      properties:
        rule: {type: string, description: The rule's name.}
        rights: {type: array, description: The rights that it gives., items: {type: string}}
        allTenants: {type: boolean, description: It holds in every tenant.}
        tenantIds: {type: array, description: It holds in these tenants., items: {$ref: "#/components/schemas/Guid"}}
        labels: {$ref: "#/components/schemas/Labels"}
      examples: [{rule: auditors, rights: [read], allTenants: true}]
    Installation:
      type: object
      description: The state shared by all replicas.
      required: [installationId, paused, halted]
      properties:
        installationId: {$ref: "#/components/schemas/Guid"}
        paused: {type: boolean, description: Grants wait in every tenant.}
        halted: {type: boolean, description: "The database was restored, and nothing is written to Azure until an operator resumes."}
      examples: [{installationId: 6f1c2d3e-0000-4000-8000-000000000000, paused: false, halted: false}]
    OnDrift: {type: string, enum: [report, repair], description: What to do when Azure no longer matches. The default only reports., examples: [report]}
    PlanHash:
      type: string
      description: The `plan.hash` of a dry run. If the plan has become another the answer is 409 `PlanStale`, and the run does no more than that plan showed.
      minLength: 1
      maxLength: 128
      examples: [9c56cc51b374c3ba189210d5b6d4bf57790d351c96c47c02190ecf1e430635ab]
    RequestInput:
      type: object
      description: One change in one tenant. Give exactly one kind.
      additionalProperties: false
      required: [tenantId]
      properties:
        tenantId: {$ref: "#/components/schemas/Guid"}
        reason: {$ref: "#/components/schemas/Reason"}
        reference: {$ref: "#/components/schemas/Reference"}
        onBehalfOf: {$ref: "#/components/schemas/OnBehalfOf"}
        expiresIn: {$ref: "#/components/schemas/Duration", description: "How long it lasts, from when it is made."}
        expiresAt: {$ref: "#/components/schemas/Time", description: When it ends.}
        adopt: {type: boolean, description: Take over what someone else made under the same identity.}
        onDrift: {$ref: "#/components/schemas/OnDrift"}
        planHash: {$ref: "#/components/schemas/PlanHash"}
        roleAssignment: {$ref: "#/components/schemas/RoleAssignment"}
        delegation: {$ref: "#/components/schemas/Delegation"}
        policyAssignment: {$ref: "#/components/schemas/PolicyAssignment"}
        policyDefinition: {$ref: "#/components/schemas/PolicyDefinition"}
        policySetDefinition: {$ref: "#/components/schemas/PolicySetDefinition"}
        policyExemption: {$ref: "#/components/schemas/PolicyExemption"}
        remediation: {$ref: "#/components/schemas/Remediation"}
        blueprintAssignment: {$ref: "#/components/schemas/BlueprintAssignment"}
        removal: {$ref: "#/components/schemas/Removal"}
      examples:
        - tenantId: bbbbbbbb-0000-4000-8000-000000000000
          reason: Tagging baseline
          policyAssignment:
            scope: /subscriptions/bbbbbbbb-1111-4000-8000-000000000001/resourceGroups/rg-app
            name: inherit-project-tag
            policyDefinitionId: /providers/Microsoft.Authorization/policyDefinitions/cd3aa116-8754-49c9-a813-ad46512ece54
            parameters: {tagName: project}
            identity: {type: SystemAssigned}
    Batch:
      type: object
      description: Requests that are accepted together or not at all.
      additionalProperties: false
      required: [requests]
      properties:
        requests: {type: array, description: "The requests, in order.", minItems: 1, maxItems: 1000, items: {$ref: "#/components/schemas/RequestInput"}}
      examples:
        - requests:
            - tenantId: dddddddd-0000-4000-8000-000000000000
              roleAssignment: {scope: /subscriptions/dddddddd-1111-4000-8000-000000000001, principalId: dddddddd-3333-4000-8000-000000000001, principalType: User, roleName: Reader}
    RoleAssignment:
      type: object
      description: A role for a principal at a scope. Give `roleDefinitionId` or `roleName`.
      x-go-type-skip-optional-pointer: false
      additionalProperties: false
      required: [scope, principalId, principalType]
      properties:
        scope: {$ref: "#/components/schemas/Scope"}
        principalId: {$ref: "#/components/schemas/Guid", description: "The object id, not an application's client id."}
        principalType: {$ref: "#/components/schemas/PrincipalType"}
        roleDefinitionId: {$ref: "#/components/schemas/RoleId"}
        roleName: {type: string, minLength: 1, maxLength: 512, description: "The role's name, in any letter case."}
        description: {type: string, maxLength: 2048, description: Shown in Azure.}
        condition: {type: string, maxLength: 8192, description: An attribute condition that narrows the role.}
        conditionVersion: {type: string, maxLength: 16, description: "`2.0`, the default."}
        delegatedManagedIdentityResourceId: {$ref: "#/components/schemas/AzureId", description: "Through Lighthouse, the managed identity or the resource that carries it."}
      examples: [{scope: /subscriptions/dddddddd-1111-4000-8000-000000000001, principalId: dddddddd-3333-4000-8000-000000000001, principalType: User, roleName: Reader}]
    PrincipalType: {type: string, enum: [User, Group, ServicePrincipal, ForeignGroup, Device], description: What the principal is. A managed identity is a `ServicePrincipal`., examples: [User]}
    Delegation:
      type: object
      description: A Lighthouse delegation of a subscription or resource group.
      x-go-type-skip-optional-pointer: false
      additionalProperties: false
      required: [scope, name, authorizations]
      properties:
        scope: {$ref: "#/components/schemas/Scope"}
        name: {type: string, minLength: 1, maxLength: 256, description: "The offer's name, which the customer sees."}
        description: {type: string, maxLength: 2048, description: The offer's description.}
        managedByTenantId: {$ref: "#/components/schemas/Guid", description: By default the managing tenant. Others must be in the configuration.}
        authorizations: {type: array, description: Permanent roles., minItems: 1, maxItems: 500, items: {$ref: "#/components/schemas/Authorization"}}
        eligibleAuthorizations: {type: array, description: Roles that must be activated., maxItems: 500, items: {$ref: "#/components/schemas/EligibleAuthorization"}}
      examples:
        - {scope: /subscriptions/cccccccc-1111-4000-8000-000000000001, name: Managed services, authorizations: [{principalId: aaaaaaaa-2222-4000-8000-000000000000, roleDefinitionId: acdd72a7-3385-48ef-bd42-f606fba81ae7}]}
    Authorization:
      type: object
      description: A built-in role for a principal of the managing tenant.
      additionalProperties: false
      required: [principalId, roleDefinitionId]
      properties:
        principalId: {$ref: "#/components/schemas/Guid"}
        principalIdDisplayName: {type: string, maxLength: 256, description: The name that the customer sees.}
        roleDefinitionId: {$ref: "#/components/schemas/RoleId"}
        delegatedRoleDefinitionIds: {type: array, description: "With User Access Administrator, the roles that it may grant to managed identities.", maxItems: 1000, items: {$ref: "#/components/schemas/RoleId"}}
      examples: [{principalId: aaaaaaaa-2222-4000-8000-000000000000, roleDefinitionId: acdd72a7-3385-48ef-bd42-f606fba81ae7}]
    EligibleAuthorization:
      type: object
      description: A role that a user or group of the managing tenant activates when needed.
      additionalProperties: false
      required: [principalId, roleDefinitionId]
      properties:
        principalId: {$ref: "#/components/schemas/Guid"}
        principalIdDisplayName: {type: string, maxLength: 256, description: The name that the customer sees.}
        roleDefinitionId: {$ref: "#/components/schemas/RoleId"}
        justInTimeAccessPolicy: {$ref: "#/components/schemas/JustInTimeAccessPolicy"}
      examples: [{principalId: aaaaaaaa-3333-4000-8000-000000000001, roleDefinitionId: b24988ac-6180-42a0-ab88-20f7382dd24c, justInTimeAccessPolicy: {multiFactorAuthProvider: Azure}}]
    JustInTimeAccessPolicy:
      type: object
      description: What activating an eligible role takes.
      x-go-type-skip-optional-pointer: false
      additionalProperties: false
      required: [multiFactorAuthProvider]
      properties:
        multiFactorAuthProvider: {type: string, enum: [Azure, None], description: Whether activation needs a second factor.}
        maximumActivationDuration: {$ref: "#/components/schemas/Duration", description: "From PT30M to PT8H, the default."}
        managedByTenantApprovers: {type: array, description: Who approves an activation., maxItems: 10, items: {$ref: "#/components/schemas/EligibleApprover"}}
      examples: [{multiFactorAuthProvider: Azure, maximumActivationDuration: PT4H}]
    EligibleApprover:
      type: object
      description: A user or group that approves activations.
      additionalProperties: false
      required: [principalId]
      properties:
        principalId: {$ref: "#/components/schemas/Guid"}
        principalIdDisplayName: {type: string, maxLength: 256, description: The name that the customer sees.}
      examples: [{principalId: aaaaaaaa-3333-4000-8000-000000000002}]
    PolicyAssignment:
      type: object
      description: A policy or initiative at a scope. `name` and `policyDefinitionId` are required unless `copyFrom` gives them.
      x-go-type-skip-optional-pointer: false
      additionalProperties: false
      required: [scope]
      properties:
        scope: {$ref: "#/components/schemas/Scope"}
        name: {type: string, minLength: 1, maxLength: 256, description: "At most 64 characters, or 24 at a management group."}
        policyDefinitionId: {$ref: "#/components/schemas/AzureId", description: A definition or initiative.}
        definitionVersion: {type: string, maxLength: 64, description: "Such as `1.*.*`; by default the current major version."}
        displayName: {type: string, maxLength: 128, description: Shown in Azure., x-go-type-skip-optional-pointer: false}
        description: {type: string, maxLength: 512, description: Shown in Azure., x-go-type-skip-optional-pointer: false}
        parameters: {$ref: "#/components/schemas/Parameters"}
        metadata: {$ref: "#/components/schemas/JsonObject"}
        enforcementMode: {type: string, enum: [Default, DoNotEnforce], description: Whether the effect is enforced or only reported.}
        notScopes: {type: array, x-omitempty: false, x-omitzero: true, description: Scopes under this one that are left out., maxItems: 400, items: {$ref: "#/components/schemas/Scope"}}
        nonComplianceMessages: {type: array, x-omitempty: false, x-omitzero: true, description: What a refused user is told., maxItems: 1001, items: {$ref: "#/components/schemas/NonComplianceMessage"}}
        overrides: {type: array, x-omitempty: false, x-omitzero: true, description: Changes to members' effects or versions., maxItems: 10, items: {$ref: "#/components/schemas/Override"}}
        resourceSelectors: {type: array, x-omitempty: false, x-omitzero: true, description: Which resources are evaluated., maxItems: 10, items: {$ref: "#/components/schemas/ResourceSelector"}}
        identity: {$ref: "#/components/schemas/Identity"}
        location: {type: string, maxLength: 64, description: "Where the identity lives, by default the tenant's location."}
        identityRoles: {type: array, x-omitempty: false, x-omitzero: true, description: "Roles for the identity in place of the definition's; `[]` grants none.", maxItems: 100, items: {$ref: "#/components/schemas/RoleId"}}
        copyFrom: {$ref: "#/components/schemas/AzureId", description: An assignment that gives the fields left out. Its `notScopes` and `identity` are never copied.}
        remediate: {type: boolean, description: Repair what is not compliant once the identity has its roles.}
      examples:
        - {scope: /subscriptions/bbbbbbbb-1111-4000-8000-000000000001, name: inherit-project-tag, policyDefinitionId: /providers/Microsoft.Authorization/policyDefinitions/cd3aa116-8754-49c9-a813-ad46512ece54, parameters: {tagName: project}, identity: {type: SystemAssigned}}
    Identity:
      type: object
      description: The managed identity with which a policy remediates.
      x-go-type-skip-optional-pointer: false
      additionalProperties: false
      required: [type]
      properties:
        type: {type: string, enum: [SystemAssigned, UserAssigned, None], description: "A new identity, an existing one, or none."}
        userAssignedIdentities:
          type: object
          description: With `UserAssigned`, exactly one identity's ARM id as a key.
          maxProperties: 1
          additionalProperties: {$ref: "#/components/schemas/JsonObject"}
      examples: [{type: SystemAssigned}]
    NonComplianceMessage:
      type: object
      description: A message for the whole assignment, or for one member of an initiative.
      additionalProperties: false
      required: [message]
      properties:
        message: {type: string, minLength: 1, maxLength: 4096, description: The text.}
        policyDefinitionReferenceId: {type: string, maxLength: 512, description: The member that it is for.}
      examples: [{message: Every resource needs a project tag.}]
    Override:
      type: object
      description: Another effect or version for the members selected.
      additionalProperties: false
      required: [kind, value]
      properties:
        kind: {type: string, enum: [policyEffect, definitionVersion], description: What is overridden.}
        value: {type: string, minLength: 1, maxLength: 128, description: The effect or version.}
        selectors: {type: array, description: Where it applies., maxItems: 10, items: {$ref: "#/components/schemas/Selector"}}
      examples: [{kind: policyEffect, value: Audit}]
    ResourceSelector:
      type: object
      description: Resources that match all of these selectors.
      additionalProperties: false
      required: [name, selectors]
      properties:
        name: {type: string, minLength: 1, maxLength: 256, description: A name for it.}
        selectors: {type: array, description: Each kind at most once., maxItems: 10, items: {$ref: "#/components/schemas/Selector"}}
      examples: [{name: europe, selectors: [{kind: resourceLocation, in: [westeurope]}]}]
    Selector:
      type: object
      description: A condition with either `in` or `notIn`.
      additionalProperties: false
      required: [kind]
      properties:
        kind: {type: string, enum: [resourceLocation, resourceType, resourceWithoutLocation, policyDefinitionReferenceId], description: What is compared.}
        in: {type: array, x-omitempty: false, x-omitzero: true, description: Values that match., maxItems: 50, items: {type: string, maxLength: 512}}
        notIn: {type: array, x-omitempty: false, x-omitzero: true, description: Values that do not match., maxItems: 50, items: {type: string, maxLength: 512}}
      examples: [{kind: resourceLocation, in: [westeurope]}]
    BlueprintAssignment:
      type: object
      description: A published version of a blueprint on a subscription.
      x-go-type-skip-optional-pointer: false
      additionalProperties: false
      required: [scope, name, blueprint, version]
      properties:
        scope: {$ref: "#/components/schemas/Scope"}
        name: {type: string, minLength: 1, maxLength: 90, description: The assignment's name.}
        blueprint: {type: string, minLength: 1, maxLength: 48, description: The blueprint's name in Tenantry.}
        version: {type: string, minLength: 1, maxLength: 20, description: A published version.}
        identity: {$ref: "#/components/schemas/Identity", description: The identity of its policies that list roles.}
        location: {type: string, maxLength: 64, description: By default the tenant's location.}
        parameters: {$ref: "#/components/schemas/Parameters"}
        resourceGroups:
          type: object
          description: Names and locations for the blueprint's placeholders.
          maxProperties: 200
          additionalProperties: {$ref: "#/components/schemas/BlueprintResourceGroup"}
        locks: {$ref: "#/components/schemas/BlueprintLocks"}
      examples: [{scope: /subscriptions/dddddddd-1111-4000-8000-000000000001, name: baseline, blueprint: baseline, version: "1.0"}]
    BlueprintResourceGroup:
      type: object
      description: The resource group for one placeholder.
      additionalProperties: false
      properties:
        name: {type: string, maxLength: 90, description: Its name.}
        location: {type: string, maxLength: 64, description: Its location.}
      examples: [{name: rg-network, location: westeurope}]
    BlueprintLocks:
      type: object
      description: Protection for what the blueprint's templates deploy.
      x-go-type-skip-optional-pointer: false
      additionalProperties: false
      required: [mode]
      properties:
        mode: {type: string, enum: [None, AllResourcesDoNotDelete, AllResourcesReadOnly], description: What is denied.}
        excludedPrincipals: {type: array, description: Who is not bound., maxItems: 5, items: {$ref: "#/components/schemas/Guid"}}
        excludedActions: {type: array, description: Actions that stay allowed., maxItems: 200, items: {type: string, maxLength: 512}}
      examples: [{mode: AllResourcesDoNotDelete}]
    PolicyDefinition:
      type: object
      description: A custom policy definition at a subscription or management group.
      x-go-type-skip-optional-pointer: false
      additionalProperties: false
      required: [scope, name, policyRule]
      properties:
        scope: {$ref: "#/components/schemas/Scope"}
        name: {type: string, minLength: 1, maxLength: 256, description: At most 64 characters.}
        displayName: {type: string, maxLength: 128, description: Shown in Azure.}
        description: {type: string, maxLength: 512, description: Shown in Azure.}
        policyType: {type: string, enum: [Custom], description: Always `Custom`.}
        mode: {type: string, maxLength: 128, description: "`Indexed`, the default, `All`, or a provider's mode."}
        version: {type: string, maxLength: 64, description: Such as `1.0.0`.}
        metadata: {$ref: "#/components/schemas/JsonObject"}
        parameters: {$ref: "#/components/schemas/JsonObject", description: The parameters' declarations.}
        policyRule: {$ref: "#/components/schemas/JsonObject", description: The `if` and `then`.}
      examples:
        - {scope: /subscriptions/bbbbbbbb-1111-4000-8000-000000000001, name: audit-public-ips, mode: All, policyRule: {if: {field: type, equals: Microsoft.Network/publicIPAddresses}, then: {effect: audit}}}
    PolicySetDefinition:
      type: object
      description: A custom initiative at a subscription or management group.
      x-go-type-skip-optional-pointer: false
      additionalProperties: false
      required: [scope, name, policyDefinitions]
      properties:
        scope: {$ref: "#/components/schemas/Scope"}
        name: {type: string, minLength: 1, maxLength: 256, description: At most 64 characters.}
        displayName: {type: string, maxLength: 128, description: Shown in Azure.}
        description: {type: string, maxLength: 512, description: Shown in Azure.}
        policyType: {type: string, enum: [Custom], description: Always `Custom`.}
        version: {type: string, maxLength: 64, description: Such as `1.0.0`.}
        metadata: {$ref: "#/components/schemas/JsonObject"}
        parameters: {$ref: "#/components/schemas/JsonObject", description: The parameters' declarations.}
        policyDefinitions: {type: array, description: The members., minItems: 1, maxItems: 1000, items: {$ref: "#/components/schemas/PolicySetMember"}}
        policyDefinitionGroups: {type: array, description: Groups of members., maxItems: 2000, items: {$ref: "#/components/schemas/JsonObject"}}
      examples:
        - {scope: /subscriptions/bbbbbbbb-1111-4000-8000-000000000001, name: tagging, policyDefinitions: [{policyDefinitionId: /providers/Microsoft.Authorization/policyDefinitions/cd3aa116-8754-49c9-a813-ad46512ece54, parameters: {tagName: project}}]}
    PolicySetMember:
      type: object
      description: One definition in an initiative.
      additionalProperties: false
      required: [policyDefinitionId]
      properties:
        policyDefinitionId: {$ref: "#/components/schemas/AzureId"}
        policyDefinitionReferenceId: {type: string, maxLength: 512, description: "Its name within the initiative, by default the one it has there already or else its definition's name."}
        definitionVersion: {type: string, maxLength: 64, description: Such as `1.*.*`.}
        parameters: {$ref: "#/components/schemas/Parameters"}
        groupNames: {type: array, description: The groups that it is in., maxItems: 2000, items: {type: string, maxLength: 512}}
      examples: [{policyDefinitionId: /providers/Microsoft.Authorization/policyDefinitions/cd3aa116-8754-49c9-a813-ad46512ece54, parameters: {tagName: project}}]
    PolicyExemption:
      type: object
      description: An exemption of a scope from a policy assignment.
      x-go-type-skip-optional-pointer: false
      additionalProperties: false
      required: [scope, name, policyAssignmentId, exemptionCategory]
      properties:
        scope: {$ref: "#/components/schemas/Scope"}
        name: {type: string, minLength: 1, maxLength: 256, description: At most 64 characters.}
        policyAssignmentId: {$ref: "#/components/schemas/AzureId"}
        exemptionCategory: {type: string, enum: [Waiver, Mitigated], description: Whether the risk is accepted or met another way.}
        policyDefinitionReferenceIds: {type: array, description: "For an initiative, the members; by default all.", maxItems: 1000, items: {type: string, maxLength: 512}}
        expiresOn: {$ref: "#/components/schemas/Time", description: When Azure stops honouring it.}
        displayName: {type: string, maxLength: 128, description: Shown in Azure.}
        description: {type: string, maxLength: 512, description: Shown in Azure.}
        metadata: {$ref: "#/components/schemas/JsonObject"}
        resourceSelectors: {type: array, description: Which resources are exempt., maxItems: 10, items: {$ref: "#/components/schemas/ResourceSelector"}}
        assignmentScopeValidation: {type: string, enum: [Default, DoNotValidate], description: Whether it must sit under the assignment's scope.}
      examples:
        - {scope: /subscriptions/bbbbbbbb-1111-4000-8000-000000000001/resourceGroups/rg-data, name: legacy-data, exemptionCategory: Waiver, policyAssignmentId: /subscriptions/bbbbbbbb-1111-4000-8000-000000000001/providers/Microsoft.Authorization/policyAssignments/inherit-project-tag}
    Remediation:
      type: object
      description: A task that repairs resources that break a policy assignment.
      x-go-type-skip-optional-pointer: false
      additionalProperties: false
      required: [scope, policyAssignmentId]
      properties:
        scope: {$ref: "#/components/schemas/Scope"}
        policyAssignmentId: {$ref: "#/components/schemas/AzureId"}
        policyDefinitionReferenceId: {type: string, maxLength: 512, description: "For an initiative, one member; by default each that remediates."}
        resourceDiscoveryMode: {type: string, enum: [ExistingNonCompliant, ReEvaluateCompliance], description: "By default compliance is evaluated again first, unless `filters.resourceIds` names the resources."}
        filters:
          type: object
          description: Which resources to repair.
          x-go-type-skip-optional-pointer: false
          additionalProperties: false
          properties:
            locations: {type: array, description: Only in these locations., maxItems: 100, items: {type: string, maxLength: 64}}
            resourceIds: {type: array, description: Only these resources., minItems: 1, maxItems: 100, items: {$ref: "#/components/schemas/AzureId"}}
        resourceCount: {type: integer, minimum: 1, maximum: 50000, description: "The most resources that a task repairs, by default 50,000."}
        parallelDeployments: {type: integer, minimum: 1, maximum: 30, description: How many at once.}
        failureThreshold:
          type: object
          description: When to give up.
          x-go-type-skip-optional-pointer: false
          additionalProperties: false
          required: [percentage]
          properties:
            percentage: {type: number, format: double, minimum: 0, maximum: 1, description: The share of deployments that may fail.}
      examples:
        - {scope: /subscriptions/bbbbbbbb-1111-4000-8000-000000000001, policyAssignmentId: /subscriptions/bbbbbbbb-1111-4000-8000-000000000001/providers/Microsoft.Authorization/policyAssignments/inherit-project-tag}
    Removal:
      type: object
      description: Ends holds on an assignment. The assignment goes with its last hold.
      x-go-type-skip-optional-pointer: false
      additionalProperties: false
      required: [assignmentId]
      properties:
        assignmentId: {$ref: "#/components/schemas/Id"}
        holdId: {$ref: "#/components/schemas/Id", description: End only this hold. By default every request's hold ends.}
        release: {type: boolean, description: "Stop looking after it, and leave it in Azure."}
      examples: [{assignmentId: asg_xo53xoyaabaabaaaaaaaaaaaaaazj3fzpb4xrdwhqzvl4uyc3gga}]
    RequestStatus:
      type: string
      description: Where a request stands. `Succeeded`, `Failed` and `Canceled` are final.
      enum: [AwaitingApproval, AwaitingCustomer, Queued, Running, Succeeded, Failed, Canceled]
      examples: [Succeeded]
    Request:
      type: object
      description: What was sent, and what became of it. A dry run has no `id`.
      required: [tenantId, kind, status, requestedBy, createdAt, plan]
      properties:
        id: {$ref: "#/components/schemas/Id"}
        kind: {$ref: "#/components/schemas/Kind"}
        status: {$ref: "#/components/schemas/RequestStatus"}
        requestedBy: {$ref: "#/components/schemas/Actor"}
        createdAt: {$ref: "#/components/schemas/Time"}
        finishedAt: {$ref: "#/components/schemas/Time"}
        plan: {$ref: "#/components/schemas/Plan"}
        assignmentId: {$ref: "#/components/schemas/Id", description: The thing asked for.}
        retryOf: {$ref: "#/components/schemas/Id"}
        rolloutId: {$ref: "#/components/schemas/Id"}
        approval: {$ref: "#/components/schemas/Approval"}
        waiting: {$ref: "#/components/schemas/Waiting"}
        error: {$ref: "#/components/schemas/Failure"}
        tenantId: {$ref: "#/components/schemas/Guid"}
        reason: {$ref: "#/components/schemas/Reason"}
        reference: {$ref: "#/components/schemas/Reference"}
        onBehalfOf: {$ref: "#/components/schemas/OnBehalfOf"}
        expiresIn: {$ref: "#/components/schemas/Duration"}
        expiresAt: {$ref: "#/components/schemas/Time"}
        adopt: {type: boolean, description: As sent.}
        planHash: {$ref: "#/components/schemas/PlanHash"}
        onDrift: {$ref: "#/components/schemas/OnDrift"}
        roleAssignment: {$ref: "#/components/schemas/RoleAssignment"}
        delegation: {$ref: "#/components/schemas/Delegation"}
        policyAssignment: {$ref: "#/components/schemas/PolicyAssignment"}
        policyDefinition: {$ref: "#/components/schemas/PolicyDefinition"}
        policySetDefinition: {$ref: "#/components/schemas/PolicySetDefinition"}
        policyExemption: {$ref: "#/components/schemas/PolicyExemption"}
        remediation: {$ref: "#/components/schemas/Remediation"}
        blueprintAssignment: {$ref: "#/components/schemas/BlueprintAssignment"}
        removal: {$ref: "#/components/schemas/Removal"}
      examples:
        - id: req_3xo53xiaabaabaaaaaaaaaaaaaazj3fzpb4xrdwhqzvl4uyc3gga
          tenantId: dddddddd-0000-4000-8000-000000000000
          kind: roleAssignment
          status: Queued
          requestedBy: {tenantId: aaaaaaaa-0000-4000-8000-000000000000, objectId: aaaaaaaa-3333-4000-8000-000000000001}
          createdAt: "2027-03-01T09:00:00Z"
          roleAssignment: {scope: /subscriptions/dddddddd-1111-4000-8000-000000000001, principalId: dddddddd-3333-4000-8000-000000000001, principalType: User, roleName: Reader}
          plan:
            hash: 9c56cc51b374c3ba189210d5b6d4bf57790d351c96c47c02190ecf1e430635ab
            warnings: []
            steps: [{action: create, resource: Microsoft.Authorization/roleAssignments, scope: /subscriptions/dddddddd-1111-4000-8000-000000000001, summary: Reader for user dddddddd-3333-4000-8000-000000000001, privileged: false, status: Pending}]
    RequestList:
      type: object
      description: A list of requests.
      required: [value]
      properties:
        value: {type: array, description: The requests., items: {$ref: "#/components/schemas/Request"}}
        warnings: {type: array, description: "After offboarding a principal, the delegations that still name it.", items: {type: string}}
        nextLink: {$ref: "#/components/schemas/NextLink"}
      examples: [{value: []}]
    Plan:
      type: object
      description: The steps that a request comes to. Nothing is granted, changed or taken away that it does not show.
      required: [hash, steps, warnings]
      properties:
        hash: {type: string, description: "Covers both sides of every step, and the custom definitions that they rely on. An approval or a `planHash` names it."}
        steps: {type: array, description: The steps., items: {$ref: "#/components/schemas/Step"}}
        warnings: {type: array, description: Things to know that do not stop the request., items: {type: string}}
      examples: [{hash: 9c56cc51b374c3ba189210d5b6d4bf57790d351c96c47c02190ecf1e430635ab, steps: [], warnings: []}]
    Action: {type: string, enum: [create, update, delete, run, none], description: "What happens in Azure: a forecast until the step has run, then what was done.", examples: [create]}
    StepStatus: {type: string, enum: [Pending, Running, Succeeded, Failed, Skipped], description: A step that succeeded stands whatever becomes of its request., examples: [Succeeded]}
    Step:
      type: object
      description: One resource in the state wanted.
      required: [action, resource, scope, summary, privileged, status]
      properties:
        action: {$ref: "#/components/schemas/Action"}
        resource: {type: string, description: The ARM type.}
        scope: {$ref: "#/components/schemas/Scope"}
        summary: {type: string, description: "What it is about, in plain words."}
        azureId: {$ref: "#/components/schemas/AzureId"}
        assignmentId: {$ref: "#/components/schemas/Id"}
        body: {$ref: "#/components/schemas/JsonObject", description: What is sent to ARM.}
        changes: {type: array, description: "For an update, each value that changes. For a delete, what Azure has.", items: {$ref: "#/components/schemas/Difference"}}
        adopts: {type: boolean, description: It takes over what someone else made.}
        term: {$ref: "#/components/schemas/Term"}
        needs: {type: array, description: The positions of the steps that come first., items: {type: integer}}
        lateValues: {type: array, description: JSON pointers to the values in `body` that an earlier step will give., items: {type: string}}
        privileged: {type: boolean, description: Only a rule that says so covers it.}
        privilegedBecause: {type: string, description: Why it is privileged.}
        status: {$ref: "#/components/schemas/StepStatus"}
        outputs: {$ref: "#/components/schemas/Outputs"}
        error: {$ref: "#/components/schemas/Failure"}
      examples: [{action: create, resource: Microsoft.Authorization/roleAssignments, scope: /subscriptions/dddddddd-1111-4000-8000-000000000001, summary: Reader for user dddddddd-3333-4000-8000-000000000001, privileged: false, status: Pending}]
    Term:
      type: object
      description: How the end of something that exists moves. A side that is left out has no end.
      x-go-type-skip-optional-pointer: false
      properties:
        from: {$ref: "#/components/schemas/Time"}
        to: {$ref: "#/components/schemas/Time"}
      examples: [{from: "2027-03-01T17:00:00Z", to: "2027-05-30T09:00:00Z"}]
    Outputs:
      type: object
      description: Values that Azure gave, such as an identity's `principalId`.
      additionalProperties: {$ref: "#/components/schemas/Json"}
      examples: [{principalId: 5b1f0c9e-7a52-4c1d-9f3e-2d8a6b4c0e17}]
    Difference:
      type: object
      description: A field whose value in Azure is not the one wanted. A side that has no value is left out.
      required: [field]
      properties:
        field: {type: string, description: "The field's name or, in a step, its path, such as `parameters.tagName`."}
        wanted: {$ref: "#/components/schemas/Json"}
        actual: {$ref: "#/components/schemas/Json"}
      examples: [{field: enforcementMode, wanted: Default, actual: DoNotEnforce}]
    Approval:
      type: object
      description: The approvals that a request needs.
      x-go-type-skip-optional-pointer: false
      required: [required, given]
      properties:
        required: {type: integer, description: How many are needed.}
        given: {type: integer, description: How many have been given.}
        approvedBy: {type: array, description: Who gave them., items: {$ref: "#/components/schemas/Actor"}}
        approvers: {type: array, description: "While it waits, whom the rules name as its approvers.", items: {$ref: "#/components/schemas/Approver"}}
        lapsesAt: {$ref: "#/components/schemas/Time", description: "When it lapses unapproved. For an approved rollout, the time after which no wave starts without a new approval."}
        lapsesAfter: {$ref: "#/components/schemas/Duration", description: "For a rollout, how long an approval lets its waves start."}
      examples: [{required: 1, given: 0, lapsesAt: "2027-03-08T09:00:00Z"}]
    Approver:
      type: object
      description: One person or application, a group's members, or those with an app role. With none of the three, everyone in the tenant.
      required: [tenantId]
      properties:
        tenantId: {$ref: "#/components/schemas/Guid"}
        objectId: {$ref: "#/components/schemas/Guid"}
        groupId: {$ref: "#/components/schemas/Guid"}
        appRole: {type: string, description: The app role's value.}
      examples: [{tenantId: dddddddd-0000-4000-8000-000000000000, objectId: dddddddd-3333-4000-8000-000000000002}]
    ApprovalInput:
      type: object
      description: An approval of one plan.
      additionalProperties: false
      required: [planHash]
      properties:
        planHash: {type: string, minLength: 1, maxLength: 128, description: The `plan.hash` that was reviewed.}
        reason: {$ref: "#/components/schemas/Reason"}
      examples: [{planHash: 9c56cc51b374c3ba189210d5b6d4bf57790d351c96c47c02190ecf1e430635ab}]
    RejectionInput:
      type: object
      description: A rejection.
      additionalProperties: false
      required: [reason]
      properties:
        reason: {$ref: "#/components/schemas/Reason"}
      examples: [{reason: Reader is enough for this.}]
    Waiting:
      type: object
      description: Why a request is not moving.
      x-go-type-skip-optional-pointer: false
      required: [reason]
      properties:
        reason: {type: string, description: "The cause, such as `Throttled`, `PrincipalNotFound`, `EarlierRequest` or `Paused`."}
        detail: {type: string, description: "The cause in words, with ARM's last answer."}
        requestId: {$ref: "#/components/schemas/Id", description: The earlier request that it waits for.}
        until: {$ref: "#/components/schemas/Time", description: When it is tried next.}
        deadline: {$ref: "#/components/schemas/Time", description: When it fails if the cause remains.}
      examples: [{reason: Throttled, until: "2027-03-01T09:00:05Z"}]
    Failure:
      type: object
      description: Why a request or step ended badly or, while it waits, ARM's last refusal.
      x-go-type-skip-optional-pointer: false
      required: [code, message]
      properties:
        code: {type: string, description: A stable code.}
        message: {type: string, description: "What happened, and what stands."}
        azureCode: {type: string, description: ARM's own code.}
        correlationId: {type: string, description: ARM's correlation id.}
      examples: [{code: AzureRefused, message: The scope is locked., azureCode: ScopeLocked}]
    AssignmentStatus: {type: string, enum: [Pending, Active, Drifted, Unreachable, Removed, Released], description: Where an assignment stands., examples: [Active]}
    Origin: {type: string, enum: [created, found, adopted], description: "Who made it. What was `found` is never changed, removed or repaired.", examples: [created]}
    Assignment:
      type: object
      description: A lasting thing that Tenantry looks after.
      required: [id, tenantId, kind, scope, status, holds]
      properties:
        id: {$ref: "#/components/schemas/Id"}
        tenantId: {$ref: "#/components/schemas/Guid"}
        kind: {$ref: "#/components/schemas/Kind"}
        scope: {$ref: "#/components/schemas/Scope"}
        summary: {type: string, description: "What it is, in plain words."}
        status: {$ref: "#/components/schemas/AssignmentStatus"}
        origin: {$ref: "#/components/schemas/Origin"}
        onDrift: {$ref: "#/components/schemas/OnDrift"}
        azureId: {$ref: "#/components/schemas/AzureId"}
        qualifiedId: {type: string, description: "`azureId`, or for a cross-tenant grant `azureId|customerTenantId`, as in Terraform's state."}
        outputs: {$ref: "#/components/schemas/Outputs"}
        holds: {type: array, description: The reasons for it to exist., items: {$ref: "#/components/schemas/Hold"}}
        drift: {type: array, description: How Azure differs., items: {$ref: "#/components/schemas/Difference"}}
        confirmedAt: {$ref: "#/components/schemas/Time", description: When it was read back from Azure as wanted.}
        expiresAt: {$ref: "#/components/schemas/Time", description: When its last hold ends.}
        overdue: {type: boolean, description: "Its time is up, and it may still be in Azure, whatever its status."}
        compliance: {$ref: "#/components/schemas/Compliance"}
        roleAssignment: {$ref: "#/components/schemas/RoleAssignment"}
        delegation: {$ref: "#/components/schemas/Delegation"}
        policyAssignment: {$ref: "#/components/schemas/PolicyAssignment"}
        policyDefinition: {$ref: "#/components/schemas/PolicyDefinition"}
        policySetDefinition: {$ref: "#/components/schemas/PolicySetDefinition"}
        policyExemption: {$ref: "#/components/schemas/PolicyExemption"}
        blueprintAssignment: {$ref: "#/components/schemas/BlueprintAssignment"}
      examples:
        - {id: asg_3xo53xiaabaabaaaaaaaaaaaaaazj3fzpb4xrdwhqzvl4uyc3gga, tenantId: dddddddd-0000-4000-8000-000000000000, kind: roleAssignment, scope: /subscriptions/dddddddd-1111-4000-8000-000000000001, status: Pending, holds: []}
    Compliance:
      type: object
      description: Azure's latest evaluation of a policy assignment. Only reading one assignment gives it.
      x-go-type-skip-optional-pointer: false
      properties:
        nonCompliantResources: {type: integer, description: Resources that break the policy., x-go-type-skip-optional-pointer: false}
        nonCompliantPolicies: {type: integer, description: Members that some resource breaks., x-go-type-skip-optional-pointer: false}
        resources: {type: object, description: Resources by compliance state., additionalProperties: {type: integer}}
        unavailable: {type: string, description: Why Azure gave no figures.}
      examples: [{nonCompliantResources: 2, nonCompliantPolicies: 1, resources: {compliant: 40, noncompliant: 2}}]
    AssignmentList:
      type: object
      description: A list of assignments.
      required: [value]
      properties:
        value: {type: array, description: The assignments., items: {$ref: "#/components/schemas/Assignment"}}
        nextLink: {$ref: "#/components/schemas/NextLink"}
      examples: [{value: []}]
    Hold:
      type: object
      description: One reason for an assignment to exist.
      required: [id, requestId, since]
      properties:
        id: {$ref: "#/components/schemas/Id"}
        requestId: {$ref: "#/components/schemas/Id", description: The request that took it.}
        heldBy: {$ref: "#/components/schemas/Id", description: The assignment that needs this one. Absent on a request's own hold.}
        requestedBy: {$ref: "#/components/schemas/Actor"}
        since: {$ref: "#/components/schemas/Time"}
        expiresAt: {$ref: "#/components/schemas/Time"}
      examples: [{id: hld_3xo53xiaabaabaaaaaaaaaaaaaazj3fzpb4xrdwhqzvl4uyc3gga, requestId: req_3xo53xiaabaabaaaaaaaaaaaaaazj3fzpb4xrdwhqzvl4uyc3gga, since: "2027-03-01T09:00:00Z"}]
    HoldRecord:
      type: object
      description: A hold, past or present, as an auditor needs it.
      required: [holdId, tenantId, assignmentId, requestId, kind, scope, summary, requestedBy, since]
      properties:
        unconfirmed: {type: boolean, description: "Azure did not answer the write, so this is the time in which it may have been granted."}
        holdId: {$ref: "#/components/schemas/Id"}
        tenantId: {$ref: "#/components/schemas/Guid"}
        assignmentId: {$ref: "#/components/schemas/Id"}
        requestId: {$ref: "#/components/schemas/Id"}
        heldBy: {$ref: "#/components/schemas/Id"}
        kind: {$ref: "#/components/schemas/Kind"}
        scope: {$ref: "#/components/schemas/Scope"}
        summary: {type: string, description: "What was held, in plain words."}
        principalId: {$ref: "#/components/schemas/Guid"}
        roleDefinitionId: {$ref: "#/components/schemas/Guid"}
        requestedBy: {$ref: "#/components/schemas/Actor"}
        onBehalfOf: {$ref: "#/components/schemas/OnBehalfOf"}
        approvedBy: {type: array, description: Who approved the request., items: {$ref: "#/components/schemas/Actor"}}
        reason: {$ref: "#/components/schemas/Reason"}
        reference: {$ref: "#/components/schemas/Reference"}
        since: {$ref: "#/components/schemas/Time"}
        expiresAt: {$ref: "#/components/schemas/Time"}
        endedAt: {$ref: "#/components/schemas/Time"}
      examples:
        - {holdId: hld_3xo53xia, tenantId: dddddddd-0000-4000-8000-000000000000, assignmentId: asg_3xo53xia, requestId: req_3xo53xia, kind: roleAssignment, scope: /subscriptions/dddddddd-1111-4000-8000-000000000001, summary: Reader for user dddddddd-3333-4000-8000-000000000001, requestedBy: {name: requester}, since: "2027-03-01T09:00:00Z"}
    HoldRecordList:
      type: object
      description: A list of holds.
      required: [value]
      properties:
        value: {type: array, description: The holds., items: {$ref: "#/components/schemas/HoldRecord"}}
        nextLink: {$ref: "#/components/schemas/NextLink"}
      examples: [{value: []}]
    AccessEntry:
      type: object
      description: One role that one principal has at one scope.
      required: [principalId, roleDefinitionId, scope, source]
      properties:
        principalId: {$ref: "#/components/schemas/Guid"}
        principalType: {type: string, description: What Azure says the principal is.}
        principalName: {type: string, description: The name that a delegation gives it.}
        roleDefinitionId: {$ref: "#/components/schemas/Guid"}
        roleName: {type: string, description: The role's name.}
        scope: {$ref: "#/components/schemas/Scope"}
        source: {type: string, enum: [roleAssignment, lighthouse, lighthouseEligible], description: What gives the role.}
        condition: {type: string, description: The condition that narrows it.}
        azureId: {$ref: "#/components/schemas/AzureId"}
      examples: [{principalId: aaaaaaaa-2222-4000-8000-000000000000, roleDefinitionId: b24988ac-6180-42a0-ab88-20f7382dd24c, roleName: Contributor, scope: /subscriptions/bbbbbbbb-1111-4000-8000-000000000001, source: lighthouse}]
    AccessList:
      type: object
      description: A list of grants.
      required: [value]
      properties:
        value: {type: array, description: The grants., items: {$ref: "#/components/schemas/AccessEntry"}}
        nextLink: {$ref: "#/components/schemas/NextLink"}
      examples: [{value: []}]
    Access: {type: string, enum: [direct, lighthouse], description: "How a tenant is reached: with a token of its own, or with the managing tenant's.", examples: [lighthouse]}
    TenantInput:
      type: object
      description: A tenant's settings.
      x-go-type-skip-optional-pointer: false
      additionalProperties: false
      required: [displayName, access, credential]
      properties:
        displayName: {type: string, minLength: 1, maxLength: 256, description: A name to show.}
        access: {$ref: "#/components/schemas/Access"}
        credential: {type: string, minLength: 1, maxLength: 128, description: The name of a credential in the configuration that may serve this tenant.}
        customerCredential: {type: string, maxLength: 128, description: "A credential in the customer's own tenant, used only to write delegations."}
        location: {type: string, maxLength: 64, description: The default location of identities.}
        labels: {$ref: "#/components/schemas/Labels"}
      examples: [{displayName: Contoso, access: lighthouse, credential: home, location: westeurope, labels: {tier: gold}}]
    Tenant:
      type: object
      description: A tenant under governance.
      required: [tenantId, displayName, access, credential, labels, paused, backlog, subscriptions]
      properties:
        tenantId: {$ref: "#/components/schemas/Guid"}
        displayName: {type: string, description: A name to show.}
        access: {$ref: "#/components/schemas/Access"}
        credential: {type: string, description: The credential that serves it.}
        customerCredential: {type: string, description: The credential that writes its delegations.}
        location: {type: string, description: The default location of identities.}
        labels: {$ref: "#/components/schemas/Labels"}
        paused: {type: boolean, description: Grants wait.}
        halted: {type: boolean, description: "The database seems to have been restored, so grants and repairs wait until an operator resumes. Expiry goes on."}
        offboarded: {type: boolean, description: "It is in no rollout, until a direct request is carried out there."}
        backlog: {type: integer, description: Its requests that are not final.}
        subscriptions: {type: array, description: Its subscriptions that Tenantry has seen., items: {$ref: "#/components/schemas/Subscription"}}
      examples:
        - {tenantId: bbbbbbbb-0000-4000-8000-000000000000, displayName: Contoso, access: lighthouse, credential: home, labels: {}, paused: false, backlog: 0, subscriptions: [{subscriptionId: bbbbbbbb-1111-4000-8000-000000000001}]}
    Subscription:
      type: object
      description: A subscription that is at home in a tenant.
      required: [subscriptionId]
      properties:
        subscriptionId: {$ref: "#/components/schemas/Guid"}
        displayName: {type: string, description: Its name in Azure.}
        state: {type: string, description: Its state in Azure.}
        unreachable: {type: boolean, description: Tenantry could once see it and now cannot.}
        warnings: {type: array, description: Azure's limits that it is near., items: {type: string}}
      examples: [{subscriptionId: bbbbbbbb-1111-4000-8000-000000000001, displayName: Production, state: Enabled}]
    TenantList:
      type: object
      description: A list of tenants.
      required: [value]
      properties:
        value: {type: array, description: The tenants., items: {$ref: "#/components/schemas/Tenant"}}
        nextLink: {$ref: "#/components/schemas/NextLink"}
      examples: [{value: []}]
    OffboardInput:
      type: object
      description: How to offboard a tenant.
      additionalProperties: false
      required: [mode]
      properties:
        mode: {type: string, enum: [remove, release], description: "Delete everything from Azure, or leave it there."}
        reason: {$ref: "#/components/schemas/Reason"}
      examples: [{mode: remove}]
    Discovery:
      type: object
      description: What the credentials can see.
      required: [credentials, tenants]
      properties:
        credentials: {type: array, description: Tenantry's own principals., items: {$ref: "#/components/schemas/DiscoveredCredential"}}
        tenants: {type: array, description: Tenants that are not registered yet., items: {$ref: "#/components/schemas/DiscoveredTenant"}}
      examples: [{credentials: [{name: home, tenantId: aaaaaaaa-0000-4000-8000-000000000000, principalId: aaaaaaaa-2222-4000-8000-000000000000}], tenants: []}]
    DiscoveredCredential:
      type: object
      description: A credential from the configuration.
      required: [name, tenantId]
      properties:
        name: {type: string, description: Its name.}
        tenantId: {$ref: "#/components/schemas/Guid"}
        principalId: {$ref: "#/components/schemas/Guid", description: The object id to name in a delegation.}
        error: {type: string, description: Why it could not be used.}
      examples: [{name: home, tenantId: aaaaaaaa-0000-4000-8000-000000000000, principalId: aaaaaaaa-2222-4000-8000-000000000000}]
    DiscoveredTenant:
      type: object
      description: A tenant that could be registered with these settings.
      required: [tenantId, access, credential, subscriptions]
      properties:
        tenantId: {$ref: "#/components/schemas/Guid"}
        access: {$ref: "#/components/schemas/Access"}
        credential: {type: string, description: The credential that sees it.}
        subscriptions: {type: array, description: The subscriptions seen there., items: {$ref: "#/components/schemas/Subscription"}}
      examples: [{tenantId: eeeeeeee-0000-4000-8000-000000000000, access: lighthouse, credential: home, subscriptions: [{subscriptionId: eeeeeeee-1111-4000-8000-000000000001}]}]
    Event:
      type: object
      description: One fact, as a CloudEvent 1.0.
      required: [specversion, id, source, type, time, datacontenttype, data]
      properties:
        specversion: {type: string, description: Always `1.0`.}
        id: {type: string, description: Unique within the source. Later events have larger numbers.}
        source: {type: string, description: "`/tenants/{tenantId}`, or `/` for the whole installation."}
        type: {type: string, description: Such as `tenantry.request.succeeded`.}
        subject: {type: string, description: The id of what it is about.}
        time: {$ref: "#/components/schemas/Time"}
        datacontenttype: {type: string, description: Always `application/json`.}
        data: {$ref: "#/components/schemas/EventData"}
      examples:
        - {specversion: "1.0", id: "1042", source: /tenants/dddddddd-0000-4000-8000-000000000000, type: tenantry.request.succeeded, subject: req_3xo53xia, time: "2027-03-01T09:00:01Z", datacontenttype: application/json, data: {status: Succeeded}}
    EventData:
      type: object
      description: Who, what and why. Each type of event has the fields that apply to it.
      properties:
        tenantId: {$ref: "#/components/schemas/Guid"}
        actor: {$ref: "#/components/schemas/Actor"}
        onBehalfOf: {$ref: "#/components/schemas/OnBehalfOf"}
        requestId: {$ref: "#/components/schemas/Id"}
        assignmentId: {$ref: "#/components/schemas/Id"}
        rolloutId: {$ref: "#/components/schemas/Id"}
        kind: {$ref: "#/components/schemas/Kind"}
        status: {type: string, description: The subject's status afterwards.}
        scope: {$ref: "#/components/schemas/Scope"}
        summary: {type: string, description: "What happened, or what it is about, in plain words."}
        reason: {$ref: "#/components/schemas/Reason"}
        reference: {$ref: "#/components/schemas/Reference"}
        planHash: {type: string, description: The plan that was accepted or approved.}
        method: {type: string, description: "For a write to ARM, its HTTP method."}
        azureId: {$ref: "#/components/schemas/AzureId"}
        correlationId: {type: string, description: ARM's correlation id.}
        expiresAt: {$ref: "#/components/schemas/Time"}
        drift: {type: array, description: How Azure differs., items: {$ref: "#/components/schemas/Difference"}}
        tenant: {$ref: "#/components/schemas/TenantInput"}
        error: {$ref: "#/components/schemas/Failure"}
      examples: [{requestId: req_3xo53xia, kind: roleAssignment, status: Succeeded}]
    EventList:
      type: object
      description: A stretch of the event log.
      required: [value, nextLink]
      properties:
        value: {type: array, description: "The events, oldest first.", items: {$ref: "#/components/schemas/Event"}}
        nextLink: {$ref: "#/components/schemas/NextLink"}
      examples: [{value: [], nextLink: "https://tenantry.example/v1/events?cursor=1042"}]
    BlueprintName: {type: string, minLength: 1, maxLength: 48, pattern: "^[A-Za-z0-9][A-Za-z0-9._-]*$", description: "Letters, digits, dots, hyphens and underscores.", examples: [baseline]}
    BlueprintVersionName: {type: string, minLength: 1, maxLength: 20, pattern: "^[A-Za-z0-9][A-Za-z0-9._-]*$", description: "Letters, digits, dots, hyphens and underscores.", examples: ["1.0"]}
    BlueprintInput:
      type: object
      description: A definition in Azure's format.
      additionalProperties: false
      required: [properties]
      properties:
        properties: {$ref: "#/components/schemas/JsonObject", description: "`displayName`, `description`, `targetScope`, `parameters` and `resourceGroups`, as in blueprint.json."}
        artifacts: {$ref: "#/components/schemas/JsonObject", description: "Up to 500 artifacts by name, each with `kind` and `properties`."}
      examples: [{properties: {displayName: Baseline, resourceGroups: {network: {name: rg-network}}}, artifacts: {}}]
    Blueprint:
      type: object
      description: A blueprint with its draft. Lists leave out `properties`, `artifacts` and `notes`.
      required: [name, createdAt, updatedAt, updatedBy]
      properties:
        name: {$ref: "#/components/schemas/BlueprintName"}
        displayName: {type: string, description: The draft's display name.}
        latestVersion: {$ref: "#/components/schemas/BlueprintVersionName", description: The version published last.}
        createdAt: {$ref: "#/components/schemas/Time"}
        updatedAt: {$ref: "#/components/schemas/Time", description: When the draft was last saved.}
        updatedBy: {$ref: "#/components/schemas/Actor"}
        properties: {$ref: "#/components/schemas/JsonObject", description: The content of blueprint.json.}
        artifacts: {$ref: "#/components/schemas/JsonObject", description: The artifacts by name.}
        notes: {type: array, description: "What was changed to keep secrets out, and what looks like a secret but is not declared as one.", items: {$ref: "#/components/schemas/Fault"}}
      examples: [{name: baseline, latestVersion: "1.0", createdAt: "2027-01-04T09:00:00Z", updatedAt: "2027-01-04T09:00:00Z", updatedBy: {name: admin}}]
    BlueprintList:
      type: object
      description: A page of blueprints.
      required: [value]
      properties:
        value: {type: array, description: The blueprints., items: {$ref: "#/components/schemas/Blueprint"}}
        nextLink: {$ref: "#/components/schemas/NextLink"}
      examples: [{value: []}]
    BlueprintVersionInput:
      type: object
      description: The version that the draft is to become.
      additionalProperties: false
      required: [version]
      properties:
        version: {$ref: "#/components/schemas/BlueprintVersionName"}
        changeNotes: {type: string, maxLength: 500, description: What is new in it.}
      examples: [{version: "1.0", changeNotes: First version.}]
    BlueprintVersion:
      type: object
      description: An immutable copy of a draft. Lists leave out `properties` and `artifacts`.
      required: [blueprint, version, publishedAt, publishedBy]
      properties:
        blueprint: {$ref: "#/components/schemas/BlueprintName"}
        version: {$ref: "#/components/schemas/BlueprintVersionName"}
        changeNotes: {type: string, description: What is new in it.}
        publishedAt: {$ref: "#/components/schemas/Time"}
        publishedBy: {$ref: "#/components/schemas/Actor"}
        properties: {$ref: "#/components/schemas/JsonObject", description: The content of blueprint.json.}
        artifacts: {$ref: "#/components/schemas/JsonObject", description: The artifacts by name.}
      examples: [{blueprint: baseline, version: "1.0", publishedAt: "2027-01-04T09:00:00Z", publishedBy: {name: admin}}]
    BlueprintVersionList:
      type: object
      description: A page of versions.
      required: [value]
      properties:
        value: {type: array, description: The versions., items: {$ref: "#/components/schemas/BlueprintVersion"}}
        nextLink: {$ref: "#/components/schemas/NextLink"}
      examples: [{value: []}]
    BlueprintDiff:
      type: object
      description: The difference between two versions.
      required: [from, to, changes]
      properties:
        from: {$ref: "#/components/schemas/BlueprintVersionName"}
        to: {$ref: "#/components/schemas/BlueprintVersionName"}
        changes: {type: array, description: "The changes, none if the two are equal.", items: {$ref: "#/components/schemas/BlueprintChange"}}
      examples: [{from: "1.0", to: "1.1", changes: []}]
    BlueprintChange:
      type: object
      description: One change to a definition.
      required: [op, pointer]
      properties:
        op: {type: string, description: "`add`, `remove` or `replace`."}
        pointer: {type: string, description: A JSON pointer into the definition.}
        before: {$ref: "#/components/schemas/Json"}
        after: {$ref: "#/components/schemas/Json"}
      examples: [{op: replace, pointer: /properties/displayName, before: Baseline, after: Landing zone}]
    BlueprintSchema:
      type: object
      description: A JSON Schema 2020-12, with `x-strongType` for a picker and `x-defaultExpression` for a default that is worked out on assignment.
      additionalProperties: {$ref: "#/components/schemas/Json"}
      examples: [{type: object, properties: {costCenter: {type: string}}, required: [costCenter]}]
    VerifyInput:
      type: object
      description: What to verify beyond the usual.
      additionalProperties: false
      properties:
        roles: {type: array, description: Roles that Tenantry should be able to grant to managed identities., maxItems: 100, items: {$ref: "#/components/schemas/RoleId"}}
        subscriptionIds: {type: array, description: "Only these subscriptions, which need not be delegated yet. By default all that can be seen.", maxItems: 1000, items: {$ref: "#/components/schemas/Guid"}}
      examples: [{roles: [acdd72a7-3385-48ef-bd42-f606fba81ae7]}]
    Verification:
      type: object
      description: What Tenantry can do in a tenant.
      required: [tenantId, ok, problems, subscriptions]
      properties:
        tenantId: {$ref: "#/components/schemas/Guid"}
        ok: {type: boolean, description: "Whether there is a subscription, and nothing is broken or missing."}
        principalId: {$ref: "#/components/schemas/Guid", description: The principal as which Tenantry acts there.}
        problems: {type: array, description: "What is wrong with the whole tenant, such as a credential.", items: {$ref: "#/components/schemas/Failure"}}
        subscriptions: {type: array, description: Each subscription., items: {$ref: "#/components/schemas/SubscriptionVerification"}}
      examples: [{tenantId: bbbbbbbb-0000-4000-8000-000000000000, ok: false, problems: [{code: NoSubscription, message: No subscription can be seen.}], subscriptions: []}]
    SubscriptionVerification:
      type: object
      description: What Tenantry can do in one subscription.
      required: [subscriptionId, ok, can, missing, grantableRoles, missingRoles]
      properties:
        subscriptionId: {$ref: "#/components/schemas/Guid"}
        displayName: {type: string, description: Its name in Azure.}
        ok: {type: boolean, description: Whether nothing is missing.}
        can: {type: array, description: What Azure allows in the whole subscription., items: {$ref: "#/components/schemas/Capability"}}
        missing: {type: array, description: What it does not., items: {$ref: "#/components/schemas/MissingCapability"}}
        grantableRoles: {type: array, description: "Through Lighthouse, the roles that Tenantry may grant to managed identities.", items: {$ref: "#/components/schemas/Guid"}}
        missingRoles: {type: array, description: The roles asked about that it may not grant., items: {$ref: "#/components/schemas/Guid"}}
        delegations: {type: array, description: The delegations to the managing tenant that are in force there., items: {$ref: "#/components/schemas/Delegation"}}
        fix: {$ref: "#/components/schemas/RequestInput", description: "Through Lighthouse, the delegation request that gives what is missing.", x-go-type-skip-optional-pointer: false}
        error: {$ref: "#/components/schemas/Failure", description: Why it could not be checked.}
      examples: [{subscriptionId: bbbbbbbb-1111-4000-8000-000000000001, ok: true, can: [read], missing: [], grantableRoles: [], missingRoles: []}]
    Capability:
      type: string
      description: A kind of work that needs rights in Azure.
      enum: [read, grantRoles, assignPolicy, definePolicy, exemptFromPolicy, remediate, registerProviders, deployBlueprints, removeDelegation]
      examples: [assignPolicy]
    MissingCapability:
      type: object
      description: A kind of work that Azure would refuse.
      required: [capability, actions]
      properties:
        capability: {$ref: "#/components/schemas/Capability"}
        actions: {type: array, description: The actions that are not allowed., items: {type: string}}
        roleDefinitionId: {$ref: "#/components/schemas/Guid", description: A built-in role that allows them.}
      examples: [{capability: assignPolicy, actions: [Microsoft.Authorization/policyAssignments/write], roleDefinitionId: 36243c78-bf99-498c-9df9-86d9f8d28608}]
    SweepReport:
      type: object
      description: How a tenant's assignments stand after a sweep.
      required: [tenantId, active, drifted, unreachable, unchecked]
      properties:
        tenantId: {$ref: "#/components/schemas/Guid"}
        active: {type: integer, description: How many match Azure.}
        drifted: {type: integer, description: How many are missing or changed.}
        unreachable: {type: integer, description: How many are in a subscription that cannot be seen.}
        unchecked: {type: integer, description: "How many keep their status, because a request is changing them, Azure may not show them yet, or a read failed."}
        warnings: {type: array, description: Azure's limits that are near., items: {type: string}}
        unread: {type: array, description: What could not be read., items: {$ref: "#/components/schemas/Unread"}}
      examples: [{tenantId: bbbbbbbb-0000-4000-8000-000000000000, active: 41, drifted: 1, unreachable: 0, unchecked: 0}]
    Unread:
      type: object
      description: A part of a tenant that Azure did not show.
      required: [scope, message]
      properties:
        scope: {$ref: "#/components/schemas/Scope"}
        resource: {type: string, description: "The ARM type, unless nothing at the scope could be read."}
        message: {type: string, description: Why not.}
      examples: [{scope: /subscriptions/bbbbbbbb-1111-4000-8000-000000000001, resource: Microsoft.Authorization/policyAssignments, message: The client has no right to read them.}]
    Unmanaged:
      type: object
      description: Something in Azure that Tenantry does not look after. It has either `request` or `notAdoptable`.
      required: [azureId, kind, scope]
      properties:
        azureId: {$ref: "#/components/schemas/AzureId"}
        kind: {$ref: "#/components/schemas/Kind"}
        scope: {$ref: "#/components/schemas/Scope"}
        request: {$ref: "#/components/schemas/RequestInput", x-go-type-skip-optional-pointer: false}
        notAdoptable: {$ref: "#/components/schemas/NotAdoptable"}
      examples:
        - azureId: /subscriptions/dddddddd-1111-4000-8000-000000000001/providers/Microsoft.Authorization/roleAssignments/7c1f0c0e-52b1-4a53-9d6b-0d2f4f6e8a10
          kind: roleAssignment
          scope: /subscriptions/dddddddd-1111-4000-8000-000000000001
          request:
            tenantId: dddddddd-0000-4000-8000-000000000000
            adopt: true
            roleAssignment: {scope: /subscriptions/dddddddd-1111-4000-8000-000000000001, principalId: dddddddd-3333-4000-8000-000000000001, principalType: User, roleDefinitionId: acdd72a7-3385-48ef-bd42-f606fba81ae7}
    NotAdoptable:
      type: object
      description: Why something has no request of its own.
      x-go-type-skip-optional-pointer: false
      required: [code, message]
      properties:
        code: {type: string, description: "`AdoptedWithPolicy`, `WouldWrite`, or the code with which a request for it is refused, such as `OwnPrincipal`."}
        message: {type: string, description: The reason in words.}
      examples: [{code: OwnPrincipal, message: "This is Tenantry's own principal, which gets roles only by a delegation."}]
    UnmanagedList:
      type: object
      description: A list of what Tenantry does not look after.
      required: [value]
      properties:
        value: {type: array, description: The entries., items: {$ref: "#/components/schemas/Unmanaged"}}
        unread: {type: array, description: What the tenant's credential may not read., items: {$ref: "#/components/schemas/Unread"}}
        nextLink: {$ref: "#/components/schemas/NextLink"}
      examples: [{value: []}]
    RolloutInput:
      type: object
      description: Requests to run on many subscriptions.
      additionalProperties: false
      required: [targets, requests]
      properties:
        targets: {$ref: "#/components/schemas/RolloutSelector"}
        requests: {type: array, description: "What runs on each target, as one batch.", minItems: 1, maxItems: 1000, items: {$ref: "#/components/schemas/RolloutRequest"}}
        overrides: {$ref: "#/components/schemas/RolloutOverrides"}
        waves: {$ref: "#/components/schemas/RolloutWaves"}
        pauseBetweenWaves: {$ref: "#/components/schemas/Duration", description: "How long to wait after each wave but the last, at most 30 days."}
        confirmWaves: {type: boolean, description: "Pause after each wave but the last, until someone resumes."}
        maxFailures: {type: integer, minimum: 0, maximum: 1000000, description: How many targets may fail before it stops by itself. The default is 0.}
        planHash: {$ref: "#/components/schemas/PlanHash"}
        reason: {$ref: "#/components/schemas/Reason"}
        reference: {$ref: "#/components/schemas/Reference"}
      examples:
        - targets: {labels: {tier: gold}}
          waves: ["1", "10%", "100%"]
          requests:
            - policyAssignment:
                scope: /subscriptions/{subscriptionId}
                name: inherit-project-tag
                policyDefinitionId: /providers/Microsoft.Authorization/policyDefinitions/cd3aa116-8754-49c9-a813-ad46512ece54
                parameters: {tagName: project}
                identity: {type: SystemAssigned}
    RolloutSelector:
      type: object
      description: The subscriptions named, then those of the tenants named, then those of the tenants that have all the labels. An empty selector is refused.
      x-go-type-skip-optional-pointer: false
      additionalProperties: false
      properties:
        labels: {$ref: "#/components/schemas/Labels"}
        tenantIds: {type: array, description: Every subscription of these tenants., maxItems: 20000, items: {$ref: "#/components/schemas/Guid"}}
        subscriptionIds: {type: array, description: These subscriptions., maxItems: 20000, items: {$ref: "#/components/schemas/Guid"}}
        exclude: {type: array, description: Tenants and subscriptions to leave out., maxItems: 20000, items: {$ref: "#/components/schemas/Guid"}}
      examples: [{labels: {tier: gold}, exclude: [cccccccc-0000-4000-8000-000000000000]}]
    RolloutRequest:
      type: object
      description: A request with no `tenantId`, and exactly one kind. Its scope starts with `/subscriptions/{subscriptionId}`, which other ids and parameter values may use too.
      additionalProperties: false
      properties:
        reason: {$ref: "#/components/schemas/Reason"}
        reference: {$ref: "#/components/schemas/Reference"}
        expiresIn: {$ref: "#/components/schemas/Duration", description: "How long it lasts, from when it is made on each target."}
        expiresAt: {$ref: "#/components/schemas/Time", description: When it ends.}
        adopt: {type: boolean, description: Take over what someone else made under the same identity.}
        onDrift: {$ref: "#/components/schemas/OnDrift"}
        roleAssignment: {$ref: "#/components/schemas/RoleAssignment"}
        delegation: {$ref: "#/components/schemas/Delegation"}
        policyAssignment: {$ref: "#/components/schemas/PolicyAssignment"}
        policyDefinition: {$ref: "#/components/schemas/PolicyDefinition"}
        policySetDefinition: {$ref: "#/components/schemas/PolicySetDefinition"}
        policyExemption: {$ref: "#/components/schemas/PolicyExemption"}
        blueprintAssignment: {$ref: "#/components/schemas/BlueprintAssignment"}
      examples:
        - roleAssignment: {scope: "/subscriptions/{subscriptionId}", principalId: dddddddd-3333-4000-8000-000000000001, principalType: User, roleName: Reader}
    RolloutOverrides:
      type: object
      description: Parameter values by tenant id. Each replaces the value in every policy or blueprint assignment that gives that parameter.
      maxProperties: 20000
      additionalProperties: {$ref: "#/components/schemas/Parameters"}
      examples: [{bbbbbbbb-0000-4000-8000-000000000000: {tagName: costCentre}}]
    RolloutWaves:
      type: array
      description: How many targets have been started by the end of each wave, as counts or percentages. Any left over make a last wave.
      maxItems: 100
      items: {type: string, minLength: 1, maxLength: 16}
      examples: [["1", "10%", "100%"]]
    RolloutStatus:
      type: string
      description: A request's status, or `Paused`. It is `Succeeded` only if every target is. Only a retry moves it on from `Failed`.
      enum: [AwaitingApproval, AwaitingCustomer, Queued, Running, Paused, Succeeded, Failed, Canceled]
      examples: [Running]
    Rollout:
      type: object
      description: What was sent, and what became of it. A dry run has `preview` and no `id`, and is `Failed` if the submission would be refused.
      required: [status, requestedBy, createdAt, plan, counts, failures, wave, waveSizes, maxFailures]
      properties:
        id: {$ref: "#/components/schemas/Id"}
        status: {$ref: "#/components/schemas/RolloutStatus"}
        requestedBy: {$ref: "#/components/schemas/Actor"}
        createdAt: {$ref: "#/components/schemas/Time"}
        finishedAt: {$ref: "#/components/schemas/Time"}
        plan: {$ref: "#/components/schemas/RolloutPlan"}
        counts: {$ref: "#/components/schemas/RolloutCounts"}
        failures: {type: array, description: "The failed targets by cause, the commonest first.", items: {$ref: "#/components/schemas/RolloutFailure"}}
        wave: {type: integer, description: "The wave that it has come to, from 1."}
        waveSizes: {type: array, description: How many targets each wave has., items: {type: integer}}
        approval: {$ref: "#/components/schemas/Approval"}
        waiting: {$ref: "#/components/schemas/Waiting", description: "The reason is `Paused`, `TooManyFailures`, `ConfirmWave`, `BetweenWaves` or `Stopping`. While it runs, it can also be the reason for which most of its waiting targets wait, such as `Throttled`."}
        error: {$ref: "#/components/schemas/Failure"}
        rollbackOf: {$ref: "#/components/schemas/Id", description: The rollout that this one undoes.}
        rolledBackBy: {$ref: "#/components/schemas/Id", description: The rollout that undoes this one.}
        preview: {type: array, description: "In a dry run, every target.", items: {$ref: "#/components/schemas/RolloutTarget"}}
        plans: {type: array, description: "In a dry run, each distinct plan.", items: {$ref: "#/components/schemas/DistinctPlan"}}
        targets: {$ref: "#/components/schemas/RolloutSelector"}
        requests: {type: array, description: As sent., items: {$ref: "#/components/schemas/RolloutRequest"}}
        overrides: {$ref: "#/components/schemas/RolloutOverrides"}
        waves: {$ref: "#/components/schemas/RolloutWaves"}
        pauseBetweenWaves: {$ref: "#/components/schemas/Duration"}
        confirmWaves: {type: boolean, description: As sent.}
        maxFailures: {type: integer, description: As sent.}
        planHash: {$ref: "#/components/schemas/PlanHash"}
        reason: {$ref: "#/components/schemas/Reason"}
        reference: {$ref: "#/components/schemas/Reference"}
      examples:
        - id: rol_3xo53xiaabaabaaaaaaaaaaaaaazj3fzpb4xrdwhqzvl4uyc3gga
          status: Running
          requestedBy: {tenantId: aaaaaaaa-0000-4000-8000-000000000000, objectId: aaaaaaaa-3333-4000-8000-000000000001}
          createdAt: "2027-03-01T09:00:00Z"
          plan: {hash: 9c56cc51b374c3ba189210d5b6d4bf57790d351c96c47c02190ecf1e430635ab, actions: {create: 600}, privileged: 0}
          counts: {total: 300, pending: 270, running: 29, succeeded: 1, failed: 0, canceled: 0}
          failures: []
          wave: 2
          waveSizes: [1, 29, 270]
          maxFailures: 0
    RolloutList:
      type: object
      description: A list of rollouts.
      required: [value]
      properties:
        value: {type: array, description: The rollouts., items: {$ref: "#/components/schemas/Rollout"}}
        nextLink: {$ref: "#/components/schemas/NextLink"}
      examples: [{value: []}]
    RolloutPlan:
      type: object
      description: The targets' plans in sum, or after a retry those that needed another approval. A rollback's is empty until the rollout that it undoes has ended.
      required: [hash, actions, privileged]
      properties:
        hash: {type: string, description: Covers every target and its steps. An approval names it.}
        actions: {type: object, description: "How many steps are forecast to `create`, `update`, `delete`, `run` or do `none`.", additionalProperties: {type: integer}}
        privileged: {type: integer, description: How many steps are privileged.}
      examples: [{hash: 9c56cc51b374c3ba189210d5b6d4bf57790d351c96c47c02190ecf1e430635ab, actions: {create: 2, none: 598}, privileged: 0}]
    RolloutCounts:
      type: object
      description: Targets by status.
      required: [total, pending, running, succeeded, failed, canceled]
      properties:
        total: {type: integer, description: All of them.}
        pending: {type: integer, description: Not started.}
        running: {type: integer, description: Started and not ended.}
        succeeded: {type: integer, description: Every request succeeded.}
        failed: {type: integer, description: "A request did not succeed, or none could be made."}
        canceled: {type: integer, description: Canceled with the rollout.}
      examples: [{total: 300, pending: 0, running: 0, succeeded: 297, failed: 3, canceled: 0}]
    RolloutFailure:
      type: object
      description: The targets that failed for one cause.
      required: [code, count, message, tenantIds]
      properties:
        code: {type: string, description: A stable code.}
        azureCode: {type: string, description: ARM's own code.}
        count: {type: integer, description: How many targets.}
        message: {type: string, description: What happened on the first of them.}
        tenantIds: {type: array, description: The first ten tenants., items: {$ref: "#/components/schemas/Guid"}}
      examples: [{code: AzureRefused, azureCode: ScopeLocked, count: 1, message: The scope is locked., tenantIds: [bbbbbbbb-0000-4000-8000-000000000000]}]
    RolloutTargetStatus: {type: string, enum: [Pending, Running, Succeeded, Failed, Canceled], description: Where a target stands., examples: [Failed]}
    RolloutTarget:
      type: object
      description: One subscription of a rollout. A tenant in which none can be seen is one failed target, with no `subscriptionId`.
      required: [tenantId, wave, status, steps, requestIds]
      properties:
        tenantId: {$ref: "#/components/schemas/Guid"}
        tenantName: {type: string, description: The tenant's display name at submission.}
        subscriptionId: {$ref: "#/components/schemas/Guid"}
        wave: {type: integer, description: "Its wave, from 1."}
        planKey: {type: string, description: The `key` of its distinct plan.}
        status: {$ref: "#/components/schemas/RolloutTargetStatus"}
        steps: {type: array, description: "The steps of all its requests: a forecast until it ends, then what was done.", items: {$ref: "#/components/schemas/Step"}}
        warnings: {type: array, description: Things to know that do not stop it., items: {type: string}}
        requestIds: {type: array, description: "The requests made there, those of earlier tries included.", items: {$ref: "#/components/schemas/Id"}}
        error: {$ref: "#/components/schemas/Failure"}
        errors: {type: array, description: "In a dry run, all that is wrong here, with pointers into the rollout.", items: {$ref: "#/components/schemas/Fault"}}
      examples: [{tenantId: bbbbbbbb-0000-4000-8000-000000000000, subscriptionId: bbbbbbbb-1111-4000-8000-000000000001, wave: 1, status: Pending, steps: [], requestIds: []}]
    DistinctPlan:
      type: object
      description: The plan of all the targets whose plans are equal, values included, but for their own ids.
      required: [key, count, tenantNames, subscriptionId, steps, warnings]
      properties:
        key: {type: string, description: The `planKey` of its targets.}
        count: {type: integer, description: How many targets have it.}
        tenantNames: {type: array, description: The names of their tenants., items: {type: string}}
        subscriptionId: {$ref: "#/components/schemas/Guid", description: The target whose ids the steps show.}
        steps: {type: array, description: The steps with their bodies., items: {$ref: "#/components/schemas/Step"}}
        warnings: {type: array, description: "Things to know, such as the assignments that an override changes.", items: {type: string}}
      examples: [{key: 4f2a9c1be07d3355, count: 2, tenantNames: [contoso], subscriptionId: bbbbbbbb-1111-4000-8000-000000000001, steps: [], warnings: []}]
    DistinctPlanList:
      type: object
      description: A list of distinct plans.
      required: [value]
      properties:
        value: {type: array, description: The plans., items: {$ref: "#/components/schemas/DistinctPlan"}}
        nextLink: {$ref: "#/components/schemas/NextLink"}
      examples: [{value: []}]
    RolloutTargetList:
      type: object
      description: A list of targets.
      required: [value]
      properties:
        value: {type: array, description: The targets., items: {$ref: "#/components/schemas/RolloutTarget"}}
        nextLink: {$ref: "#/components/schemas/NextLink"}
      examples: [{value: []}]
    WebhookInput:
      type: object
      description: Where to send which events.
      additionalProperties: false
      required: [url]
      properties:
        url: {type: string, minLength: 1, maxLength: 2048, description: "A public HTTPS address, unless the configuration allows others. Its query is kept secret."}
        types: {type: array, maxItems: 100, description: "Event types, or families such as `tenantry.request.*`. By default all.", items: {type: string, minLength: 1, maxLength: 128}}
        tenantIds: {type: array, maxItems: 1000, description: "Only these tenants' events. By default all that the caller may read.", items: {$ref: "#/components/schemas/Guid"}}
      examples: [{url: "https://portal.example/tenantry", types: [tenantry.request.succeeded, tenantry.request.failed]}]
    Webhook:
      type: object
      description: A subscription to the event log.
      required: [id, url, createdBy, createdAt, failing, lastEventId]
      properties:
        id: {$ref: "#/components/schemas/Id"}
        url: {type: string, description: "The scheme and host to which events go. The path and the query may hold a secret, so they are never shown."}
        types: {type: array, description: The types asked for; absent for all., items: {type: string}}
        tenantIds: {type: array, description: The tenants asked for; absent for all., items: {$ref: "#/components/schemas/Guid"}}
        secret: {type: string, description: "`whsec_` and base64. It is given only on creation and rotation."}
        createdBy: {$ref: "#/components/schemas/Actor"}
        createdAt: {$ref: "#/components/schemas/Time"}
        failing: {type: boolean, description: "The endpoint seems down, so events wait in the log and it is tried now and then."}
        renewBy: {$ref: "#/components/schemas/Time", description: "Set if its creator reads through a group or an app role. Events wait from then on, until the creator pings, replays or rotates."}
        lastEventId: {type: string, description: Every event up to this one has been tried or was not wanted.}
      examples:
        - {id: whk_3xo53xia, url: "https://portal.example/tenantry", createdBy: {name: portal}, createdAt: "2027-03-01T09:00:00Z", failing: false, lastEventId: "1042"}
    WebhookList:
      type: object
      description: A page of webhooks.
      required: [value]
      properties:
        value: {type: array, description: The webhooks., items: {$ref: "#/components/schemas/Webhook"}}
        nextLink: {$ref: "#/components/schemas/NextLink"}
      examples: [{value: []}]
    DeliveryStatus: {type: string, enum: [Succeeded, Retrying, Failed], description: A delivery is `Failed` once its retries are used up., examples: [Retrying]}
    Delivery:
      type: object
      description: How sending one event to one webhook has gone. The endpoint's own words are never shown.
      required: [eventId, type, status, attempts, attemptedAt, durationMs]
      properties:
        eventId: {type: string, description: The event's id.}
        type: {type: string, description: The event's type.}
        subject: {type: string, description: What the event is about.}
        status: {$ref: "#/components/schemas/DeliveryStatus"}
        attempts: {type: integer, description: "How often it has been tried, since any replay."}
        attemptedAt: {$ref: "#/components/schemas/Time", description: When it was last tried.}
        durationMs: {type: integer, description: How long the last attempt took.}
        responseStatus: {type: integer, description: "The endpoint's HTTP status, if it answered."}
        error: {$ref: "#/components/schemas/Failure"}
        nextAttemptAt: {$ref: "#/components/schemas/Time", description: The earliest time of the next retry.}
      examples: [{eventId: "1042", type: tenantry.request.succeeded, status: Succeeded, attempts: 1, attemptedAt: "2027-03-01T09:00:01Z", durationMs: 12, responseStatus: 204}]
    DeliveryList:
      type: object
      description: A page of the delivery log.
      required: [value]
      properties:
        value: {type: array, description: The deliveries., items: {$ref: "#/components/schemas/Delivery"}}
        nextLink: {$ref: "#/components/schemas/NextLink"}
      examples: [{value: []}]
    HookMessage:
      description: "A `RequestInput`, or one or many of Event Grid's events."
      x-go-type: json.RawMessage
      examples: [{tenantId: dddddddd-0000-4000-8000-000000000000, removal: {assignmentId: asg_3xo53xia}}]
    HookReceipt:
      type: object
      description: What a delivery from Event Grid led to.
      properties:
        validationResponse: {type: string, description: "For the handshake, its validation code."}
        requestIds: {type: array, description: The requests that its events submitted., items: {$ref: "#/components/schemas/Id"}}
        assignmentIds: {type: array, description: The assignments that will be checked for drift., items: {$ref: "#/components/schemas/Id"}}
      examples: [{requestIds: [req_3xo53xia]}]
