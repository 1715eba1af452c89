-- Blueprints belong to the installation, not to a tenant. A name can be used again after its
-- blueprint is deleted, so rows have ids of their own, which are never used again.

-- +goose Up
CREATE TABLE blueprints (
    id         uuid             PRIMARY KEY,
    name_key   text COLLATE "C" NOT NULL UNIQUE, -- the name in lower case
    summary    json             NOT NULL,
    definition json             NOT NULL
);

CREATE TABLE blueprint_versions (
    id          uuid             PRIMARY KEY,
    blueprint   uuid             NOT NULL REFERENCES blueprints ON DELETE CASCADE,
    version_key text COLLATE "C" NOT NULL, -- the version in lower case
    version     text             NOT NULL,
    summary     json             NOT NULL,
    definition  json             NOT NULL,
    UNIQUE (blueprint, version_key)
);
CREATE INDEX blueprint_versions_by_age ON blueprint_versions (blueprint, id);

CREATE TRIGGER immutable BEFORE UPDATE ON blueprint_versions
    FOR EACH STATEMENT EXECUTE FUNCTION refuse_change();
