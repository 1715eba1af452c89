-- +goose Up
-- A webhook is a cursor over the event log, and is kept under its creator's tenant.
CREATE TABLE webhooks (
    tenant_id     uuid          NOT NULL,
    id            uuid          NOT NULL,
    caller        uuid          NOT NULL,
    -- The job that delivers. One with a lower id has been taken over, and may write nothing.
    job           bigint        NOT NULL DEFAULT 0,
    -- A replay raises the revision, so that a round begun before it cannot undo it.
    revision      bigint        NOT NULL DEFAULT 0,
    last_event    bigint        NOT NULL,
    resume_at     timestamptz,
    failures      integer       NOT NULL DEFAULT 0,
    -- Sealed, newest first.
    secrets       bytea[]       NOT NULL,
    secrets_since timestamptz[] NOT NULL,
    -- What the creator's token last said, and when.
    owner         json          NOT NULL,
    owner_at      timestamptz   NOT NULL DEFAULT now(),
    settings      json          NOT NULL,
    PRIMARY KEY (tenant_id, id)
) WITH (fillfactor = 50);
CREATE INDEX webhooks_by_age ON webhooks (id);
CREATE INDEX webhooks_by_caller ON webhooks (caller, id);

-- One row for each event that was tried. Those that await a retry stay; the rest are trimmed.
CREATE TABLE deliveries (
    tenant_id    uuid             NOT NULL,
    webhook      uuid             NOT NULL,
    event        bigint           NOT NULL,
    event_tenant uuid             NOT NULL,
    since        timestamptz      NOT NULL,
    retry_at     timestamptz,
    status       text COLLATE "C" NOT NULL,
    record       json             NOT NULL,
    PRIMARY KEY (tenant_id, webhook, event),
    FOREIGN KEY (tenant_id, webhook) REFERENCES webhooks ON DELETE CASCADE
);
CREATE INDEX deliveries_due ON deliveries (webhook, retry_at) WHERE retry_at IS NOT NULL;

CALL isolate_tenants('webhooks');
CALL isolate_tenants('deliveries');
