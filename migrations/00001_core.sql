-- Requests and assignments are JSON documents, with a column for each thing that is searched for.
-- The type is json, not jsonb, which would respell numbers that must reach ARM as they were sent.

-- +goose Up
CREATE TABLE installation (
    only_row        boolean PRIMARY KEY DEFAULT true CHECK (only_row),
    installation_id uuid    NOT NULL,
    paused          boolean NOT NULL DEFAULT false,
    halted          boolean NOT NULL DEFAULT false
);

-- A tenant's row is also the lock that every change in that tenant takes.
CREATE TABLE tenants (
    tenant_id uuid    PRIMARY KEY,
    position  uuid    NOT NULL UNIQUE,
    settings  jsonb   NOT NULL,
    paused    boolean NOT NULL DEFAULT false,
    backlog   integer NOT NULL DEFAULT 0 CHECK (backlog >= 0)
) WITH (fillfactor = 50);

CREATE TABLE subscriptions (
    tenant_id       uuid    NOT NULL REFERENCES tenants ON DELETE CASCADE,
    subscription_id uuid    NOT NULL,
    display_name    text    NOT NULL,
    state           text    NOT NULL,
    unreachable     boolean NOT NULL DEFAULT false,
    warnings        text[]  NOT NULL DEFAULT '{}',
    PRIMARY KEY (tenant_id, subscription_id)
);
CREATE INDEX subscriptions_by_id ON subscriptions (subscription_id);

-- Requests, assignments, holds and events outlive their tenant's registration, so none refers to it.
CREATE TABLE requests (
    tenant_id uuid             NOT NULL,
    id        uuid             NOT NULL,
    caller    uuid             NOT NULL,
    rollout   uuid,
    lapses_at timestamptz,
    kind      text COLLATE "C" NOT NULL,
    status    text COLLATE "C" NOT NULL,
    reference text COLLATE "C",
    content   json             NOT NULL,
    state     json             NOT NULL,
    PRIMARY KEY (tenant_id, id)
) WITH (fillfactor = 80);
CREATE INDEX requests_by_age ON requests (id);
CREATE INDEX requests_by_status ON requests (status, id);
CREATE INDEX requests_by_kind ON requests (kind, id);
CREATE INDEX requests_by_caller ON requests (caller, id);
CREATE INDEX requests_by_reference ON requests (reference, id) WHERE reference IS NOT NULL;
CREATE INDEX requests_by_rollout ON requests (rollout, id) WHERE rollout IS NOT NULL;
CREATE INDEX requests_lapsing ON requests (lapses_at) WHERE lapses_at IS NOT NULL;

CREATE TABLE assignments (
    tenant_id    uuid             NOT NULL,
    id           uuid             NOT NULL,
    position     uuid             NOT NULL,
    principal_id uuid,
    -- Digests of the lower-cased scope and ARM id, which can be too long for an index.
    scope_key    uuid             NOT NULL,
    azure_key    uuid,
    expires_at   timestamptz,
    due_at       timestamptz,
    check_at     timestamptz,
    auxiliary    boolean          NOT NULL,
    kind         text COLLATE "C" NOT NULL,
    status       text COLLATE "C" NOT NULL,
    resource     text COLLATE "C" NOT NULL,
    container    text COLLATE "C" NOT NULL,
    document     json             NOT NULL,
    PRIMARY KEY (tenant_id, id)
) WITH (fillfactor = 80);
CREATE INDEX assignments_by_age ON assignments (position);
CREATE INDEX assignments_by_tenant ON assignments (tenant_id, position);
CREATE INDEX assignments_by_status ON assignments (status, position);
CREATE INDEX assignments_by_kind ON assignments (kind, position);
CREATE INDEX assignments_by_scope ON assignments (scope_key, position);
CREATE INDEX assignments_by_principal ON assignments (principal_id, position) WHERE principal_id IS NOT NULL;
CREATE INDEX assignments_by_azure_id ON assignments (azure_key) WHERE azure_key IS NOT NULL;
CREATE INDEX assignments_expiring ON assignments (expires_at) WHERE expires_at IS NOT NULL;
CREATE INDEX assignments_due ON assignments (due_at) WHERE due_at IS NOT NULL;
CREATE INDEX assignments_to_check ON assignments (check_at) WHERE check_at IS NOT NULL;

-- The history of holds. Those in force are also in their assignment's document.
CREATE TABLE holds (
    tenant_id    uuid             NOT NULL,
    id           uuid             NOT NULL,
    principal_id uuid,
    since        timestamptz      NOT NULL,
    ended_at     timestamptz,
    kind         text COLLATE "C" NOT NULL,
    record       json             NOT NULL,
    PRIMARY KEY (tenant_id, id)
);
CREATE INDEX holds_by_age ON holds (id);
CREATE INDEX holds_by_principal ON holds (principal_id, id) WHERE principal_id IS NOT NULL;

-- Writers take one lock just before they insert and keep it until they commit,
-- so sequences rise in the order of commits and a reader can skip none.
CREATE TABLE events (
    tenant_id uuid             NOT NULL, -- all zeros for the whole installation
    sequence  bigint GENERATED ALWAYS AS IDENTITY,
    time      timestamptz      NOT NULL,
    type      text COLLATE "C" NOT NULL,
    subject   text COLLATE "C" NOT NULL,
    data      json             NOT NULL,
    PRIMARY KEY (tenant_id, sequence)
);
CREATE INDEX events_in_order ON events (sequence);
CREATE INDEX events_by_subject ON events (subject, sequence);

-- +goose StatementBegin
CREATE FUNCTION refuse_change() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    RAISE insufficient_privilege USING MESSAGE = TG_TABLE_NAME || ' cannot be changed once written';
END $$;
-- +goose StatementEnd
CREATE TRIGGER append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON events
    FOR EACH STATEMENT EXECUTE FUNCTION refuse_change();

-- A key belongs to a caller, and one batch can span tenants.
CREATE TABLE idempotency_keys (
    caller      uuid        NOT NULL,
    key         text        NOT NULL,
    fingerprint bytea       NOT NULL,
    results     text[]      NOT NULL,
    created_at  timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (caller, key)
);
CREATE INDEX idempotency_keys_by_age ON idempotency_keys (created_at);

-- Neither of these needs to survive a crash: ARM's headers correct the one, and heartbeats refill the other.
CREATE UNLOGGED TABLE budgets (
    key      text COLLATE "C" PRIMARY KEY,
    tokens   double precision NOT NULL,
    as_of    timestamptz      NOT NULL,
    line_end timestamptz      NOT NULL
) WITH (fillfactor = 50);

CREATE UNLOGGED TABLE replicas (
    id      text        PRIMARY KEY,
    seen_at timestamptz NOT NULL
);

-- A transaction sees only the tenants that it names in tenantry.tenants, or all for '*'.
-- The subqueries make Postgres read the setting once a statement, not once a row.
-- +goose StatementBegin
CREATE PROCEDURE isolate_tenants(name regclass) LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE format('ALTER TABLE %s ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY', name);
    EXECUTE format($policy$
        CREATE POLICY named_tenants ON %s USING (
            (SELECT current_setting('tenantry.tenants', true) = '*')
            OR tenant_id = ANY ((SELECT string_to_array(nullif(current_setting('tenantry.tenants', true), '*'), ',')::uuid[])::uuid[]))
    $policy$, name);
END $$;
-- +goose StatementEnd
CALL isolate_tenants('tenants');
CALL isolate_tenants('subscriptions');
CALL isolate_tenants('requests');
CALL isolate_tenants('assignments');
CALL isolate_tenants('holds');
CALL isolate_tenants('events');
