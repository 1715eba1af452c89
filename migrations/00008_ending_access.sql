-- Offboarding lasts, a restore is noticed, and a tenant can be halted by itself.

-- +goose Up
CALL stop_older_releases(8);

ALTER TABLE tenants
    ADD COLUMN halted boolean NOT NULL DEFAULT false,
    -- These two repeat what offboardings has. They are read with the tenant's lock, so that most changes need no further read.
    ADD COLUMN offboarded       boolean NOT NULL DEFAULT false,
    ADD COLUMN has_offboardings boolean NOT NULL DEFAULT false;

-- The last offboarding of each principal in each tenant. It outlives the tenant's registration.
CREATE TABLE offboardings (
    tenant_id    uuid        NOT NULL, -- all zeros for every tenant, those registered later included
    principal_id uuid        NOT NULL, -- all zeros for the tenant itself
    at           timestamptz NOT NULL,
    lifted       boolean     NOT NULL,
    PRIMARY KEY (tenant_id, principal_id)
);
CALL isolate_tenants('offboardings');

-- Each replica's last sign of life. Unlike replicas it is logged, so a copy of the database shows its age.
CREATE TABLE checkins (
    replica  uuid        PRIMARY KEY,
    -- The running database in which the row was written. A copy is another.
    database text        NOT NULL,
    seen_at  timestamptz NOT NULL
);

-- When a replica last found that all had been down, or that the database had gone back in time.
ALTER TABLE installation ADD COLUMN outage_at timestamptz NOT NULL DEFAULT 'epoch';

-- The extra sweep that follows an outage.
ALTER TABLE sweeps ADD COLUMN early_at timestamptz;
CREATE INDEX sweeps_early ON sweeps (early_at) WHERE early_at IS NOT NULL;

-- What Azure has shown with our name or mark and without a record here. Each is announced once.
CREATE TABLE unrecorded (
    tenant_id uuid        NOT NULL,
    -- A digest of the lower-cased ARM id and of when the object was made.
    key       uuid        NOT NULL,
    seen_at   timestamptz NOT NULL,
    PRIMARY KEY (tenant_id, key)
);
CREATE INDEX unrecorded_by_age ON unrecorded (seen_at);
CREATE INDEX tenants_halted ON tenants (tenant_id) WHERE halted;
CALL isolate_tenants('unrecorded');

-- The console's sessions that were signed out of. Their cookies would otherwise work until their hour ends.
CREATE TABLE sign_outs (
    session_id uuid        PRIMARY KEY,
    at         timestamptz NOT NULL DEFAULT now()
);

-- In ARM's buckets, calls that end access have a line of their own. A resource provider's row has what has been learned of its limit.
ALTER TABLE budgets
    ADD COLUMN ending_line_end timestamptz NOT NULL DEFAULT 'epoch',
    ADD COLUMN learned         json;
