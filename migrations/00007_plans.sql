-- Holds name the rollout that took them, parts have an end of their own, and reviewed requests are held to their plans.

-- +goose Up
CALL stop_older_releases(7);
SET LOCAL timezone = 'UTC';

ALTER TABLE rollout_targets
    -- The round of approval that its plans belong to.
    ADD COLUMN round    integer          NOT NULL DEFAULT 0,
    -- The same for targets whose plans are equal, and empty for one that has none.
    ADD COLUMN plan_key text COLLATE "C" NOT NULL DEFAULT '';
UPDATE rollout_targets SET plan_key = position WHERE json_typeof(plans) = 'object';

-- with_member sets one member and leaves the text of the others as it is, which jsonb would not.
-- +goose StatementBegin
CREATE FUNCTION pg_temp.with_member(document json, name text, content json) RETURNS json LANGUAGE sql AS $$
    SELECT CASE WHEN content IS NULL THEN document ELSE (
        SELECT json_object_agg(key, value) FROM (SELECT * FROM json_each(document) WHERE key <> name UNION ALL SELECT name, content) members) END
$$;
-- +goose StatementEnd

-- key_of reads the key in a public id: a prefix, then a tenant and a key in base 32.
-- +goose StatementBegin
CREATE FUNCTION pg_temp.key_of(id text) RETURNS uuid LANGUAGE sql STRICT IMMUTABLE AS $$
    SELECT encode(substr(varbit_send(substr(string_agg(
        (strpos('abcdefghijklmnopqrstuvwxyz234567', letter) - 1)::bit(5)::text, '' ORDER BY place), 129, 128)::varbit), 5), 'hex')::uuid
    FROM string_to_table(substr(id, 5), NULL) WITH ORDINALITY letters (letter, place)
$$;
-- +goose StatementEnd

-- A role's hold is its own request's. Any other replaced the one before, so it is the rollout's that created the assignment.
CREATE TEMPORARY TABLE created_by_rollout ON COMMIT DROP AS
    SELECT DISTINCT ON (1, 2) r.tenant_id, pg_temp.key_of(step->>'assignment') AS id, r.content->'rollout' AS rollout
    FROM requests r, json_array_elements(r.state->'progress') step
    WHERE r.rollout IS NOT NULL AND r.kind NOT IN ('roleAssignment', 'removal') AND step->>'assignment' = r.content->'plan'->>'target'
        AND step->'hold' IS NOT NULL AND step->'replaced' IS NULL
    ORDER BY 1, 2, r.id DESC;
CREATE INDEX ON created_by_rollout (tenant_id, id);

UPDATE assignments a SET document = pg_temp.with_member(document, 'holds', (
    SELECT json_agg(pg_temp.with_member(hold, 'rollout', CASE
        WHEN hold->'heldBy' IS NOT NULL OR r.rollout IS NULL THEN NULL
        WHEN a.kind = 'roleAssignment' THEN r.content->'rollout'
        ELSE (SELECT rollout FROM created_by_rollout c WHERE c.tenant_id = a.tenant_id AND c.id = a.id) END) ORDER BY place)
    FROM json_array_elements(a.document->'holds') WITH ORDINALITY holds (hold, place)
    LEFT JOIN requests r ON r.tenant_id = a.tenant_id AND r.id = pg_temp.key_of(hold->>'request')))
WHERE status NOT IN ('Removed', 'Released') AND tenant_id IN (SELECT tenant_id FROM rollout_targets);

-- The terms that a rollback puts back are those of the one hold that such an assignment had.
UPDATE rollout_targets t SET document = pg_temp.with_member(document, 'before', (
    SELECT json_object_agg(key, pg_temp.with_member(value, 'hold', (
        SELECT hold->'id' FROM assignments a, json_array_elements(a.document->'holds') hold
        WHERE a.tenant_id = t.tenant_id AND a.id = pg_temp.key_of(key) AND hold->'heldBy' IS NULL LIMIT 1)))
    FROM json_each(t.document->'before')))
WHERE document->'before' IS NOT NULL;

-- A part ends with its holder. The second pass is for the parts of parts.
-- +goose StatementBegin
DO $$ BEGIN
    FOR pass IN 1..2 LOOP
        WITH parts AS (
            SELECT DISTINCT tenant_id, pg_temp.key_of(json_array_elements_text(document->'parts')) AS id
            FROM assignments WHERE due_at IS NOT NULL AND expires_at IS NOT NULL
        ), holds AS (
            SELECT p.tenant_id, p.id, place, pg_temp.with_member(hold, 'expiresAt', CASE
                WHEN hold->'prerequisite' IS NULL AND holder.due_at IS NOT NULL THEN replace(to_json(holder.expires_at)::text, '+00:00', 'Z')::json END) AS hold
            FROM parts p JOIN assignments a USING (tenant_id, id)
            CROSS JOIN json_array_elements(a.document->'holds') WITH ORDINALITY holds (hold, place)
            LEFT JOIN assignments holder ON holder.tenant_id = p.tenant_id AND holder.id = pg_temp.key_of(hold->>'heldBy')
        ), ends AS (
            SELECT tenant_id, id, json_agg(hold ORDER BY place) AS holds,
                CASE WHEN bool_and(hold->'expiresAt' IS NOT NULL) THEN max((hold->>'expiresAt')::timestamptz) END AS last,
                min(coalesce(hold->>'retryAt', hold->>'expiresAt')::timestamptz) AS due
            FROM holds GROUP BY 1, 2
        )
        UPDATE assignments a SET document = pg_temp.with_member(document, 'holds', e.holds), due_at = e.due, expires_at = coalesce(e.last, expires_at)
        FROM ends e WHERE a.tenant_id = e.tenant_id AND a.id = e.id;
    END LOOP;
END $$;
-- +goose StatementEnd

-- A blueprint may go on changing the tags that it gave a resource group.
UPDATE assignments SET document = pg_temp.with_member(document, 'setBy', (
    SELECT json_object_agg('tags.' || lower(tag), document->'holds'->-1->'heldBy') FROM json_object_keys(document->'body'->'tags') tag))
WHERE resource = 'Microsoft.Resources/resourceGroups' AND document->'holds' IS NOT NULL;

-- A rollout that can still start targets must not undo what was asked for since its submission.
UPDATE assignments a SET document = pg_temp.with_member(document, CASE r.kind WHEN 'removal' THEN 'lastRemoval' ELSE 'lastChange' END, document->'lastRequest')
FROM requests r
WHERE (document->>'lastQueuedAt')::timestamptz > (SELECT min(staged_at) FROM rollouts WHERE status NOT IN ('Succeeded', 'Canceled'))
    AND r.tenant_id = a.tenant_id AND r.id = pg_temp.key_of(document->>'lastRequest') AND r.status = 'Succeeded' AND r.content->'caller'->'system' IS NULL;

UPDATE requests SET content = pg_temp.with_member(content, 'pinned', 'true')
WHERE status NOT IN ('Succeeded', 'Failed', 'Canceled') AND state->'approvalsRequired' IS NOT NULL;

DROP FUNCTION pg_temp.with_member, pg_temp.key_of;

-- A webhook's path may hold a secret. The whole URL stays in sealedUrl.
UPDATE webhooks SET settings = regexp_replace(settings::text, '("shownUrl": *"[a-z]+://[^/"]*)[^"]*', '\1')::json;
