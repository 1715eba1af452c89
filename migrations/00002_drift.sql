-- +goose Up
CREATE INDEX assignments_to_check_together ON assignments (tenant_id, container, resource) WHERE check_at IS NOT NULL;
CREATE INDEX assignments_held ON assignments (tenant_id, container) WHERE status IN ('Active', 'Drifted', 'Unreachable');

CREATE TABLE sweeps (
    tenant_id uuid        PRIMARY KEY REFERENCES tenants ON DELETE CASCADE,
    due_at    timestamptz NOT NULL
);
CREATE INDEX sweeps_due ON sweeps (due_at);

-- The scopes that were near one of Azure's limits when they were last listed.
CREATE TABLE quotas (
    tenant_id uuid             NOT NULL REFERENCES tenants ON DELETE CASCADE,
    container text COLLATE "C" NOT NULL,
    resource  text COLLATE "C" NOT NULL,
    scope_key uuid             NOT NULL,
    scope     text             NOT NULL,
    kind      text COLLATE "C" NOT NULL,
    used      integer          NOT NULL,
    allowed   integer          NOT NULL,
    warning   text             NOT NULL,
    seen_at   timestamptz      NOT NULL,
    -- The tenant's last event at that time. Later ones say what Tenantry has removed since.
    sequence  bigint           NOT NULL,
    PRIMARY KEY (tenant_id, container, resource, scope_key)
);

-- Set while the tenant has a row in quotas. It is read with the tenant's lock, so others pay nothing for the check.
ALTER TABLE tenants ADD COLUMN crowded boolean NOT NULL DEFAULT false;

-- When a subscription was last announced as unreachable.
ALTER TABLE subscriptions ADD COLUMN lost_at timestamptz;

-- The exemptions whose end has been announced.
CREATE TABLE lapse_notices (
    tenant_id uuid        NOT NULL,
    id        uuid        NOT NULL,
    lapses_at timestamptz NOT NULL,
    PRIMARY KEY (tenant_id, id)
);

-- The doubts that a look has not settled. Their age sets the pause before the next.
CREATE TABLE doubts (
    tenant_id uuid        NOT NULL REFERENCES tenants ON DELETE CASCADE,
    id        uuid        NOT NULL,
    since     timestamptz NOT NULL,
    -- Azure could not be read in all that time.
    blind     boolean     NOT NULL,
    -- The assignment's doubtUntil as that look left it.
    until     timestamptz NOT NULL,
    PRIMARY KEY (tenant_id, id)
);

CALL isolate_tenants('doubts');
CALL isolate_tenants('sweeps');
CALL isolate_tenants('quotas');
CALL isolate_tenants('lapse_notices');

-- For a chore that looks ahead at exemptions, past the timed grants that share the column.
CREATE INDEX exemptions_expiring ON assignments (expires_at) WHERE kind = 'policyExemption' AND expires_at IS NOT NULL;
