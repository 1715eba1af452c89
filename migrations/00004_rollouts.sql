-- +goose Up
-- A rollout spans tenants, so it belongs to none. Its row is the lock that every change to it or its targets takes.
CREATE TABLE rollouts (
    id        uuid PRIMARY KEY,
    creator   uuid NOT NULL,
    -- The status, content and state are null while its targets are being planned.
    status    text COLLATE "C",
    content   json,
    state     json,
    input     json NOT NULL,
    staged_at timestamptz NOT NULL DEFAULT now()
) WITH (fillfactor = 50);
CREATE INDEX rollouts_by_status ON rollouts (status, id);

CREATE TABLE rollout_targets (
    tenant_id       uuid             NOT NULL,
    rollout         uuid             NOT NULL REFERENCES rollouts ON DELETE CASCADE,
    position        integer          NOT NULL,
    subscription_id uuid             NOT NULL, -- all zeros for a tenant in which none was seen
    tenant_name     text             NOT NULL,
    status          text COLLATE "C" NOT NULL,
    replan          boolean          NOT NULL DEFAULT false,
    latest          uuid[]           NOT NULL DEFAULT '{}',
    failure         json,
    document        json             NOT NULL DEFAULT '{}',
    plans           json,
    PRIMARY KEY (tenant_id, rollout, position)
);
CREATE INDEX rollout_targets_in_order ON rollout_targets (rollout, position);
-- The status comes first, so that a plan made while the table is empty cannot pick this index to find one target.
CREATE INDEX rollout_targets_by_status ON rollout_targets (status, rollout, position);
CALL isolate_tenants('rollout_targets');
