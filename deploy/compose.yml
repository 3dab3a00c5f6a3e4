# Untested: no Docker engine has run this. The first start prints the owner's link and the keys in its log.
services:
  tidings:
    build: { context: .., dockerfile: deploy/Dockerfile }
    environment:
      DATABASE_URL: postgres://postgres:${POSTGRES_PASSWORD:?choose letters and digits}@postgres/postgres
      REDIS_URL: redis://redis
      TIDINGS_SECRET: ${TIDINGS_SECRET:?make one with openssl rand -hex 32}
      TIDINGS_PUBLIC_URL: ${TIDINGS_PUBLIC_URL:-http://localhost:8080}
    ports: ["127.0.0.1:8080:8080"]
    depends_on: { postgres: { condition: service_healthy } }
    stop_grace_period: 60s
    restart: unless-stopped
  postgres:
    image: postgres:15
    command: -c shared_buffers=1GB -c max_wal_size=4GB
    environment:
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD}
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck: { test: pg_isready --host 127.0.0.1, interval: 2s }
    restart: unless-stopped
  redis:
    image: redis:7
    command: ["--save", ""]
    restart: unless-stopped
volumes:
  postgres:
