version: "2"

run:
  tests: true
  allow-parallel-runners: true

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/tenantry/tenantry]
  exclusions:
    generated: strict

issues:
  max-issues-per-linter: 0
  max-same-issues: 0

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errorlint
    - gocritic
    - misspell
    - nilerr
    - nolintlint
    - unconvert
    - unparam
    - usestdlibvars
  exclusions:
    generated: strict
    presets: [std-error-handling]
  settings:
    nolintlint:
      require-explanation: true
      require-specific: true
    depguard:
      # The layers of internal/, from the bottom up. Each rule lists all that its
      # package may import from there, starting with its own subpackages. A new
      # package needs a rule, and a place in the lists of the rows above it.
      rules:
        # The grammar of ids, and the types of the contract.
        api:
          files: ["**/internal/api/**", "!$test"]
          <<: &only-allowed
            list-mode: lax
            deny:
              - pkg: github.com/tenantry/tenantry/internal/
                desc: a package imports only from the rows below its own (see .golangci.yml)
          allow: [&api github.com/tenantry/tenantry/internal/api]
        armid:
          files: ["**/internal/armid/**", "!$test"]
          <<: *only-allowed
          allow: [&armid github.com/tenantry/tenantry/internal/armid]
        cache:
          files: ["**/internal/cache/**", "!$test"]
          <<: *only-allowed
          allow: [&cache github.com/tenantry/tenantry/internal/cache]
        throttle:
          files: ["**/internal/throttle/**", "!$test"]
          <<: *only-allowed
          allow: [&throttle github.com/tenantry/tenantry/internal/throttle]

        # The concepts, without I/O.
        governance:
          files: ["**/internal/governance/**", "!$test"]
          <<: *only-allowed
          allow: [&governance github.com/tenantry/tenantry/internal/governance, *api, *armid]
        params:
          files: ["**/internal/params/**", "!$test"]
          <<: *only-allowed
          allow: [&params github.com/tenantry/tenantry/internal/params, *api, *armid]
        textfile:
          files: ["**/internal/textfile/**", "!$test"]
          <<: *only-allowed
          allow: [&textfile github.com/tenantry/tenantry/internal/textfile, *api, *armid]

        # Telemetry knows nothing of the service.
        telemetry:
          files: ["**/internal/telemetry/**", "!$test"]
          <<: *only-allowed
          allow: [&telemetry github.com/tenantry/tenantry/internal/telemetry]

        # One dependency or format each.
        store:
          files: ["**/internal/store/**", "!$test"]
          <<: *only-allowed
          allow: [&store github.com/tenantry/tenantry/internal/store, *api, *armid, *governance, *params, *textfile,
            *telemetry, *throttle, *cache]
        azure:
          files: ["**/internal/azure/**", "!$test"]
          <<: *only-allowed
          allow: [&azure github.com/tenantry/tenantry/internal/azure, *api, *armid, *governance, *params, *textfile,
            *telemetry, *throttle, *cache]
        auth:
          files: ["**/internal/auth/**", "!$test"]
          <<: *only-allowed
          allow: [&auth github.com/tenantry/tenantry/internal/auth, *api, *armid, *governance, *params, *textfile,
            *telemetry, *cache]
        blueprint:
          files: ["**/internal/blueprint/**", "!$test"]
          <<: *only-allowed
          allow: [&blueprint github.com/tenantry/tenantry/internal/blueprint, *api, *armid, *governance, *params,
            *textfile, *telemetry, *cache]
        embeddedpg:
          files: ["**/internal/embeddedpg/**", "!$test"]
          <<: *only-allowed
          allow: [&embeddedpg github.com/tenantry/tenantry/internal/embeddedpg, *api, *armid, *governance, *params,
            *textfile, *telemetry, *cache]

        # From the socket to the generated server. It sits below everything that reads a body.
        edge:
          files: ["**/internal/handlers/edge/**", "!$test"]
          <<: *only-allowed
          allow: [&edge github.com/tenantry/tenantry/internal/handlers/edge, *api, *governance, *params, *textfile, *cache]

        # Kinds and resources.
        kinds:
          files: ["**/internal/kinds/**", "!$test"]
          <<: *only-allowed
          allow: [&kinds github.com/tenantry/tenantry/internal/kinds, *api, *armid, *governance, *params, *textfile,
            *telemetry, *cache, *store, *azure, *auth, *blueprint, *embeddedpg]

        # The way in, and running steps.
        intake:
          files: ["**/internal/intake/**", "!$test"]
          <<: *only-allowed
          allow: [&intake github.com/tenantry/tenantry/internal/intake, *api, *armid, *governance, *params, *textfile,
            *telemetry, *cache, *store, *azure, *auth, *blueprint, *embeddedpg, *kinds]
        worker:
          files: ["**/internal/worker/**", "!$test"]
          <<: *only-allowed
          allow: [&worker github.com/tenantry/tenantry/internal/worker, *api, *armid, *governance, *params, *textfile,
            *telemetry, *throttle, *cache, *store, *azure, *auth, *blueprint, *embeddedpg, *kinds]
        tenants:
          files: ["**/internal/tenants/**", "!$test"]
          <<: *only-allowed
          allow: [&tenants github.com/tenantry/tenantry/internal/tenants, *api, *armid, *governance, *params, *textfile,
            *telemetry, *cache, *store, *azure, *auth, *blueprint, *embeddedpg, *kinds]
        library:
          files: ["**/internal/library/**", "!$test"]
          <<: *only-allowed
          allow: [&library github.com/tenantry/tenantry/internal/library, *api, *armid, *governance, *params, *textfile,
            *telemetry, *cache, *store, *azure, *auth, *blueprint, *embeddedpg, *kinds]

        # Features that submit requests or read events.
        rollout:
          files: ["**/internal/rollout/**", "!$test"]
          <<: *only-allowed
          allow: [&rollout github.com/tenantry/tenantry/internal/rollout, *api, *armid, *governance, *params,
            *textfile, *telemetry, *cache, *store, *azure, *auth, *blueprint, *embeddedpg, *kinds, *intake, *worker, *tenants, *library]
        drift:
          files: ["**/internal/drift/**", "!$test"]
          <<: *only-allowed
          allow: [&drift github.com/tenantry/tenantry/internal/drift, *api, *armid, *governance, *params, *textfile,
            *telemetry, *throttle, *cache, *store, *azure, *auth, *blueprint, *embeddedpg, *kinds, *intake, *worker, *tenants, *library]
        webhooks:
          files: ["**/internal/webhooks/**", "!$test"]
          <<: *only-allowed
          allow: [&webhooks github.com/tenantry/tenantry/internal/webhooks, *api, *armid, *governance, *params,
            *textfile, *telemetry, *cache, *store, *azure, *auth, *blueprint, *embeddedpg, *kinds, *intake, *worker, *tenants, *library, *edge]
        customers:
          files: ["**/internal/customers/**", "!$test"]
          <<: *only-allowed
          allow: [&customers github.com/tenantry/tenantry/internal/customers, *api, *armid, *governance, *params, *textfile,
            *telemetry, *cache, *store, *azure, *auth, *blueprint, *embeddedpg, *kinds, *intake, *worker, *tenants, *library]

        # HTTP.
        handlers:
          files: ["**/internal/handlers/**", "!$test"]
          <<: *only-allowed
          allow: [&handlers github.com/tenantry/tenantry/internal/handlers, *api, *armid, *governance, *params,
            *textfile, *telemetry, *cache, *store, *azure, *auth, *blueprint, *embeddedpg, *kinds, *intake, *worker, *tenants, *library, *rollout,
            *drift, *webhooks, *customers]
        console:
          files: ["**/internal/console/**", "!$test"]
          <<: *only-allowed
          allow: [&console github.com/tenantry/tenantry/internal/console, *api, *armid, *governance, *params,
            *textfile, *telemetry, *cache, *store, *azure, *auth, *blueprint, *embeddedpg, *kinds, *intake, *worker, *tenants, *library, *rollout,
            *drift, *webhooks, *customers, *edge]

        # Configuration, and the wiring that reads it.
        config:
          files: ["**/internal/config/**", "!$test"]
          <<: *only-allowed
          allow: [&config github.com/tenantry/tenantry/internal/config, *api, *armid, *governance, *params, *textfile,
            *telemetry, *cache, *store, *azure, *auth, *blueprint, *embeddedpg, *kinds, *intake, *worker, *tenants, *library, *rollout, *drift,
            *webhooks, *customers, *handlers, *console]
        app:
          files: ["**/internal/app/**", "!$test"]
          <<: *only-allowed
          allow: [&app github.com/tenantry/tenantry/internal/app, *api, *armid, *governance, *params, *textfile,
            *telemetry, *cache, *store, *azure, *auth, *blueprint, *embeddedpg, *kinds, *intake, *worker, *tenants, *library, *rollout, *drift,
            *webhooks, *customers, *handlers, *console, *config]

        # The simulator is an independent witness, so it shares no code with the service.
        azuresim:
          files: ["**/internal/azuresim/**", "!$test"]
          list-mode: lax
          deny:
            - pkg: github.com/tenantry/tenantry/
              desc: the simulator imports nothing of the service
          allow: [&azuresim github.com/tenantry/tenantry/internal/azuresim]
        # Entries match by prefix, so allowing azure would otherwise allow azuresim.
        service:
          files: ["**/internal/**", "!**/internal/azuresim/**", "!**/internal/sandbox/**", "!**/internal/testing/rig/**", "!$test"]
          deny:
            - pkg: *azuresim
              desc: only the sandbox runs the simulator

        # The app on embedded PostgreSQL and the simulator.
        sandbox:
          files: ["**/internal/sandbox/**", "!$test"]
          <<: *only-allowed
          allow: [&sandbox github.com/tenantry/tenantry/internal/sandbox, *api, *armid, *governance, *params,
            *textfile, *telemetry, *cache, *store, *azure, *auth, *blueprint, *embeddedpg, *kinds, *intake, *worker, *tenants, *library, *rollout,
            *drift, *webhooks, *customers, *handlers, *console, *config, *app, *azuresim]

        # The command-line client uses only the pure packages and client/.
        convert:
          files: ["**/internal/convert/**", "!$test"]
          <<: *only-allowed
          allow: [&convert github.com/tenantry/tenantry/internal/convert, *api, *armid, *governance, *params,
            *textfile, *blueprint]
        cli:
          files: ["**/internal/cli/**", "!$test"]
          <<: *only-allowed
          allow: [&cli github.com/tenantry/tenantry/internal/cli, *api, *armid, *governance, *params, *textfile,
            *blueprint, *convert]
        tenantry:
          files: ["**/cmd/tenantry/**", "!$test"]
          <<: *only-allowed
          allow: [*api, *armid, *governance, *params, *textfile, *blueprint, *convert, *cli]

        # Test support, which the tests of every row must be able to import.
        testing:
          files: ["**/internal/testing/**", "!**/internal/testing/rig/**", "!$test"]
          <<: *only-allowed
          allow: [&testing github.com/tenantry/tenantry/internal/testing, *api, *armid, *governance, *params,
            *textfile, *embeddedpg]
