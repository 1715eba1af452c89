# docs/operations.md has a runbook entry under each alert's name.
#
# Every replica reports the same gauges, so they are taken with max. A counter
# appears with its first event, which increase() does not see: "unless offset" does.
groups:
  - name: tenantry
    rules:
      - alert: TenantryDown
        expr: absent(tenantry_backlog_requests)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No replica of Tenantry reports, so access is not being taken back.

      - alert: TenantryRemovalsOverdue
        expr: max(tenantry_removals_overdue) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $value }} assignments are still in Azure after their end."

      - alert: TenantryTenantHalted
        expr: max(tenantry_tenants_halted) > 0
        labels: {severity: critical}
        annotations:
          summary: "{{ $value }} tenants are halted, since Azure has grants that the database lacks. It seems to have been restored."

      - alert: TenantryUnrecordedObjects
        expr: max(tenantry_objects_unrecorded) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} objects with this installation's name or mark, and no record, were found in the last day."

      - alert: TenantryServerErrors
        expr: |
          sum(rate(http_server_request_duration_seconds_count{http_route=~"/v1/.*", http_response_status_code=~"5.."}[5m]))
            / sum(rate(http_server_request_duration_seconds_count{http_route=~"/v1/.*"}[5m])) > 0.05
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $value | humanizePercentage }} of API calls get a server error."

      - alert: TenantryBacklogOld
        expr: max(tenantry_backlog_age_seconds) > 1800
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The oldest unfinished request has waited {{ $value | humanizeDuration }}."

      - alert: TenantryRequestsFailing
        expr: |
          sum(increase(tenantry_request_duration_seconds_count{status="Failed"}[30m]))
            / sum(increase(tenantry_request_duration_seconds_count[30m])) > 0.2
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of requests fail."

      - alert: TenantryAzureFailing
        expr: |
          sum(rate(tenantry_arm_calls_total{status=~"5xx|none"}[10m])) / sum(rate(tenantry_arm_calls_total[10m])) > 0.1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of calls to ARM get a server error or no answer."

      - alert: TenantryAzureThrottling
        expr: sum(rate(tenantry_arm_throttled_total{by="arm"}[10m])) > 0.5
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: ARM keeps answering 429.

      - alert: TenantryDrift
        expr: max(tenantry_assignments_drifted) > 0
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} assignments differ from what was asked for."

      - alert: TenantryWorkRescued
        expr: |
          increase(tenantry_jobs_rescued_total[30m]) > 0
            or (tenantry_jobs_rescued_total > 0 unless tenantry_jobs_rescued_total offset 30m)
        labels: {severity: warning}
        annotations:
          summary: A replica died or stalled, and another took over its work.

      - alert: TenantryRulesNotReloaded
        expr: |
          increase(tenantry_rules_reload_failures_total[1h]) > 0
            or (tenantry_rules_reload_failures_total > 0 unless tenantry_rules_reload_failures_total offset 1h)
        labels: {severity: warning}
        annotations:
          summary: The rules file is bad. The old rules are in force, and a new replica will not start.

      - alert: TenantryWebhooksFailing
        expr: sum(increase(tenantry_webhook_failures_total[30m])) > 0
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: Webhook deliveries have been failing for an hour.
