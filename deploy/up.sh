#!/bin/sh
# Starts the whole deployment. The first run makes its secrets, and a token for the tenant "shop".
set -eu
cd "$(dirname "$0")/.."
umask 077
secrets=deploy/secrets

if [ ! -f $secrets/service.env ]; then
  owner_password=$(openssl rand -hex 24)
  password=$(openssl rand -hex 24)
  secret=$(openssl rand -hex 24)
  token=$(openssl rand -hex 24)
  mkdir -p $secrets/tokens
  echo "\"Bearer $token\" shop;" >$secrets/tokens/shop.conf
  echo "POSTGRES_PASSWORD=$owner_password" >$secrets/postgres.env
  echo "GATEWAY_SECRET=$secret" >$secrets/gateway.env
  printf 'PGPASSWORD=%s\nGATEWAY_SECRET=%s\n' "$password" "$secret" >$secrets/service.env
fi

# Replicas that have the owner's password, as in a deployment that 0.1 made, could still log in as a superuser.
if grep -qxF "$(sed -n 's/^POSTGRES_PASSWORD=/PGPASSWORD=/p' $secrets/postgres.env)" $secrets/service.env; then
  password=$(openssl rand -hex 24)
  sed "s/^PGPASSWORD=.*/PGPASSWORD=$password/" $secrets/service.env >$secrets/service.env.new
  mv $secrets/service.env.new $secrets/service.env
fi

docker compose up --build --detach --wait
echo "The gateway is at http://127.0.0.1:8080, and the tokens are in $secrets/tokens."
