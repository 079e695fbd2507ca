# Postgres, three workers, and the pages at http://localhost:8372. With the three
# variables below set: docker compose -f deploy/compose.yaml up --build
name: tranche

x-tranche: &tranche
  build: {context: .., dockerfile: deploy/Dockerfile}
  init: true
  restart: unless-stopped
  # An attempt may take 600 seconds unless its job says otherwise.
  stop_grace_period: 630s
  depends_on:
    postgres: {condition: service_healthy}

x-environment: &environment
  TRANCHE_STORE: postgres://tranche@postgres/tranche
  PGPASSWORD: ${POSTGRES_PASSWORD:?choose a password for the database}
  OPENAI_API_KEY: ${OPENAI_API_KEY:?give the provider's key}

services:
  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: tranche
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?choose a password for the database}
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      test: [CMD, pg_isready, --host, localhost, --username, tranche]
      interval: 2s
      retries: 30

  worker:
    <<: *tranche
    command: [worker, --slots, "250"]
    environment: *environment
    deploy: {replicas: 3}

  web:
    <<: *tranche
    command: [serve, --addr, "0.0.0.0:8372"]
    environment:
      <<: *environment
      TRANCHE_TOKEN: ${TRANCHE_TOKEN:?choose a token for the pages}
    ports: ["127.0.0.1:8372:8372"]

volumes:
  postgres:
