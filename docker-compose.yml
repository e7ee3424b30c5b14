# Start it with deploy/up.sh, which makes the files in deploy/secrets first. Each is read raw, or Compose would take
# a "$" in a secret for a variable.
name: idempotent-orders

x-image: &image
  build: .
  read_only: true
  cap_drop: [ALL]

x-replica: &replica
  <<: *image
  restart: unless-stopped
  stop_grace_period: 20s
  environment:
    DATABASE_URL: postgres://orders_service@postgres/orders
    MIGRATE: 'false'
  env_file:
    - deploy/settings.env
    - &service-secrets { path: deploy/secrets/service.env, format: raw, required: false }
  depends_on:
    grant: { condition: service_completed_successfully }

services:
  postgres:
    image: postgres:17
    # A failed statement, and an error's detail, can name a customer, so both are kept out of the log.
    command: [postgres, -c, log_min_error_statement=panic, -c, log_error_verbosity=terse]
    restart: unless-stopped
    environment:
      POSTGRES_USER: orders
      POSTGRES_DB: orders
    env_file:
      - &owner-secrets { path: deploy/secrets/postgres.env, format: raw, required: false }
    volumes:
      - postgres:/var/lib/postgresql/data
    healthcheck:
      # Over TCP, since the image's first-run server listens only on its socket.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=orders]
      interval: 2s
      retries: 30

  # These two run as the database's owner at every start, and then end. The replicas never get its password.
  migrate:
    <<: *image
    entrypoint: [sh, -c, 'PGPASSWORD=$$POSTGRES_PASSWORD exec node dist/cli.js migrate']
    environment:
      DATABASE_URL: postgres://orders@postgres/orders
    env_file: [*owner-secrets]
    depends_on:
      postgres: { condition: service_healthy }

  grant:
    image: postgres:17
    entrypoint:
      - sh
      - -c
      - SERVICE_PASSWORD=$$PGPASSWORD PGPASSWORD=$$POSTGRES_PASSWORD exec psql "$$DATABASE_URL" -f deploy/service-role.sql
    environment:
      DATABASE_URL: postgres://orders@postgres/orders
    env_file: [*owner-secrets, *service-secrets]
    volumes:
      - ./deploy/service-role.sql:/deploy/service-role.sql:ro
    depends_on:
      migrate: { condition: service_completed_successfully }

  orders-1: *replica
  orders-2: *replica

  gateway:
    image: nginx:1.30
    command: [sh, /deploy/gateway.sh]
    restart: unless-stopped
    ports:
      - 127.0.0.1:8080:8080
    environment:
      GATEWAY_REPLICAS: orders-1:3000 orders-2:3000
      # Where the image's "nginx -s reload" looks for the process id.
      GATEWAY_FOLDER: /run
    env_file:
      - deploy/settings.env
      - { path: deploy/secrets/gateway.env, format: raw, required: false }
    volumes:
      - ./deploy/gateway.sh:/deploy/gateway.sh:ro
      - ./deploy/gateway.conf.template:/deploy/gateway.conf.template:ro
      - ./deploy/secrets/tokens:/etc/nginx/tokens:ro
    depends_on:
      orders-1: { condition: service_healthy }
      orders-2: { condition: service_healthy }

volumes:
  postgres:
