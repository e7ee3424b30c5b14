# Start it with deploy/up.sh, which makes the files in deploy/secrets first.
# Without them nothing serves: Postgres wants a password, and the service a gateway secret.
name: idempotent-orders

x-replica: &replica
  build: .
  restart: unless-stopped
  stop_grace_period: 20s
  read_only: true
  cap_drop: [ALL]
  environment:
    DATABASE_URL: postgres://orders@postgres/orders
  env_file:
    - { path: deploy/secrets/service.env, required: false }
  depends_on:
    postgres: { condition: service_healthy }

services:
  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: orders
      POSTGRES_DB: orders
    env_file:
      - { path: deploy/secrets/postgres.env, required: false }
    volumes:
      - postgres:/var/lib/postgresql/data
    healthcheck:
      # Over TCP, since the image's first-run server listens only on its socket.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=orders]
      interval: 2s
      retries: 30

  orders-1: *replica
  orders-2: *replica

  gateway:
    image: nginx:1.30
    restart: unless-stopped
    ports:
      - 127.0.0.1:8080:8080
    environment:
      GATEWAY_LISTEN: '8080'
      GATEWAY_REPLICA_1: orders-1:3000 resolve
      GATEWAY_REPLICA_2: orders-2:3000 resolve
      GATEWAY_TOKENS: /etc/nginx/tokens/*.conf
    env_file:
      - { path: deploy/secrets/gateway.env, required: false }
    volumes:
      - ./deploy/gateway.conf.template:/etc/nginx/templates/default.conf.template:ro
      - ./deploy/secrets/tokens:/etc/nginx/tokens:ro
    depends_on:
      orders-1: { condition: service_healthy }
      orders-2: { condition: service_healthy }

volumes:
  postgres:
