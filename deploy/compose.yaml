# One replica and its PostgreSQL. docs/operations.md has the steps.
name: tenantry

services:
  server:
    build: ..
    restart: unless-stopped
    depends_on:
      postgres: {condition: service_healthy}
    environment:
      TENANTRY_INSTALLATION_ID: ${INSTALLATION_ID:?put a GUID of your own in deploy/.env, and never change it}
      TENANTRY_DATABASE_URL: postgres://tenantry:${POSTGRES_PASSWORD:?put letters and digits in deploy/.env}@postgres/tenantry?sslmode=disable
    # The container speaks plain HTTP, so its ports are open to this machine only.
    ports: ["127.0.0.1:8080:8080", "127.0.0.1:9090:9090"]
    volumes:
      - ./compose/tenantry.yaml:/etc/tenantry/tenantry.yaml:ro
      - ./rules.yaml:/etc/tenantry/rules.yaml:ro
    secrets: [azure-secret]
    read_only: true
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    stop_grace_period: 2m

  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: tenantry
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD}
    healthcheck:
      # Over TCP, since the server that sets up a new volume answers on its socket only.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=tenantry]
      interval: 2s
      retries: 30
    volumes:
      - data:/var/lib/postgresql/data

secrets:
  azure-secret:
    file: ./secrets/azure-secret

volumes:
  data:
