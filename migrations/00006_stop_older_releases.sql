-- Every migration from here on starts with CALL stop_older_releases(its number).
--
-- A replica's sessions name the schema that they know in tenantry.schema. One that knows an older schema can then
-- change nothing, and read no tenant's rows. The first release names none, and is told from an operator's session
-- by what it always sets: a role, and four seconds for an idle transaction.

-- +goose Up
-- +goose StatementBegin
CREATE FUNCTION refuse_older_release() RETURNS boolean LANGUAGE plpgsql STABLE AS $$
BEGIN
    -- Every release takes this code for "the database is away", and tells its callers to try again.
    RAISE cannot_connect_now USING
        MESSAGE = 'a newer release of Tenantry has migrated this database, so this replica must be replaced';
END $$;
-- +goose StatementEnd

-- +goose StatementBegin
CREATE FUNCTION refuse_older_writer() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    PERFORM refuse_older_release();
    RETURN NULL;
END $$;
-- +goose StatementEnd

-- +goose StatementBegin
CREATE PROCEDURE stop_older_releases(version integer) LANGUAGE plpgsql AS $$
DECLARE
    is_older constant text := format(
        $is$coalesce(nullif(current_setting('tenantry.schema', true), '')::integer < %s,
            current_setting('role') <> 'none' AND current_setting('idle_in_transaction_session_timeout') = '4s')$is$, version);
    tables constant regclass[] := ARRAY(
        SELECT c.oid FROM pg_class c JOIN pg_class ours USING (relnamespace, relowner)
        WHERE ours.oid = 'tenants'::regclass AND c.relkind = 'r' AND c.relname NOT IN ('goose_db_version', 'river_migration')
        ORDER BY c.relname <> 'tenants', c.relname);
    name regclass;
BEGIN
    -- LOCK needs this right, which an owner that is also the service's role gives up after each migration.
    GRANT UPDATE ON events TO current_user;
    -- The locks wait for what older replicas have begun, so the migration sees all of it.
    LOOP
        BEGIN
            EXECUTE format('LOCK TABLE %s IN ACCESS EXCLUSIVE MODE', array_to_string(tables, ', '));
            EXIT;
        EXCEPTION WHEN deadlock_detected THEN
            NULL; -- the locks are given up, and taken again
        END;
    END LOOP;

    FOREACH name IN ARRAY tables LOOP
        EXECUTE format('CREATE OR REPLACE TRIGGER stop_older_releases BEFORE INSERT OR UPDATE OR DELETE ON %s
            FOR EACH STATEMENT WHEN (%s) EXECUTE FUNCTION refuse_older_writer()', name, is_older);
        IF (SELECT relrowsecurity FROM pg_class WHERE oid = name) THEN
            EXECUTE format('DROP POLICY IF EXISTS stop_older_releases ON %s', name);
            EXECUTE format('CREATE POLICY stop_older_releases ON %s AS RESTRICTIVE FOR SELECT
                USING ((SELECT CASE WHEN %s THEN refuse_older_release() ELSE true END))', name, is_older);
        END IF;
    END LOOP;
END $$;
-- +goose StatementEnd

CALL stop_older_releases(6);
