#!/bin/sh
# Starts the whole deployment. The first run makes its secrets, and a token for the tenant "shop".
set -eu
cd "$(dirname "$0")/.."

if [ ! -f deploy/secrets/service.env ]; then
  umask 077
  password=$(openssl rand -hex 24)
  secret=$(openssl rand -hex 24)
  token=$(openssl rand -hex 24)
  mkdir -p deploy/secrets/tokens
  echo "\"Bearer $token\" shop;" >deploy/secrets/tokens/shop.conf
  echo "POSTGRES_PASSWORD=$password" >deploy/secrets/postgres.env
  echo "GATEWAY_SECRET=$secret" >deploy/secrets/gateway.env
  printf 'PGPASSWORD=%s\nGATEWAY_SECRET=%s\n' "$password" "$secret" >deploy/secrets/service.env
fi

docker compose up --build --detach --wait
echo "Swagger UI is at http://127.0.0.1:8080/docs, and the tokens are in deploy/secrets/tokens."
