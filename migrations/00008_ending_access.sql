-- Offboarding lasts, and a tenant can be halted by itself.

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
