#!/bin/sh
# Starts the gateway: checks its settings, fills in gateway.conf.template and becomes nginx.
# docs/gateway.md describes the settings.
set -eu
export LC_ALL=C

# The message never holds the value, which may be a secret.
require() {
  printf '%s' "$2" | tr '\n' '\a' | grep -Eqx "$3" || { echo "$1 must be $4" >&2 && exit 1; }
}

: "${GATEWAY_SECRET:=}" "${GATEWAY_REPLICAS:=}" "${BASE_PATH:=}" "${GATEWAY_FOLDER:=/tmp}"
export GATEWAY_LISTEN="${GATEWAY_LISTEN:-8080}"
export GATEWAY_TOKENS="${GATEWAY_TOKENS:-/etc/nginx/tokens/*.conf}"
export GATEWAY_ACCESS_LOG="${GATEWAY_ACCESS_LOG:-/dev/stdout}"
export GATEWAY_LOG_LEVEL="${GATEWAY_LOG_LEVEL:-emerg}"
export GATEWAY_RATE="${GATEWAY_RATE:-1000000}"
export GATEWAY_RESOLVER="${GATEWAY_RESOLVER:-$(awk '/^nameserver/ { print($2 ~ /:/ ? "[" $2 "]" : $2); exit }' /etc/resolv.conf)}"
export BASE_PATH="${BASE_PATH%/}"

# During a rotation the replicas accept a list of secrets, and the gateway sends the first.
secret=$(printf '%s' "${GATEWAY_SECRET%%,*}" | sed 's/^ *//; s/ *$//')
require GATEWAY_SECRET "$secret" '[!-~]{32,}' '32 or more visible ASCII characters'
require GATEWAY_REPLICAS "$GATEWAY_REPLICAS" '( *[][[:alnum:]_.:-]+:[0-9]+)+ *' 'host:port pairs, separated by spaces'
require GATEWAY_RATE "$GATEWAY_RATE" '[1-9][0-9]*' 'a whole number of requests a second'
require BASE_PATH "$BASE_PATH/" '(/[[:alnum:]_.~-]+)*/' 'a path such as /shop/v1'
require GATEWAY_LOG_LEVEL "$GATEWAY_LOG_LEVEL" 'emerg|alert|crit|error|warn|notice|info' 'a level such as error'

# nginx would look for a relative path in its own folder.
case $GATEWAY_TOKENS in /*) ;; *) GATEWAY_TOKENS=$PWD/$GATEWAY_TOKENS ;; esac
GATEWAY_FOLDER=$(CDPATH='' cd "$GATEWAY_FOLDER" && pwd -P)

# Under root, nginx's workers run as another user, who must reach the folder to keep a large body in it.
folder=$GATEWAY_FOLDER
while [ "$(id -u)" = 0 ] && [ "$folder" != / ]; do
  require GATEWAY_FOLDER "$(ls -ld "$folder")" '.{9}[xt].*' "open to nginx's workers, which are not root: chmod o+x $folder"
  folder=$(dirname "$folder")
done

ESCAPED_SECRET=$(printf '%s' "$secret" | sed 's/["\\]/\\&/g')
# A name is looked up again and again, since a new container has a new address. No replica is ever marked down, or a
# rolling restart would find them all marked at once.
SERVERS=$(echo "$GATEWAY_REPLICAS" | awk '{
  for (i = 1; i <= NF; i++) print "server " $i " max_fails=0" ($i ~ /^([0-9.]+:|\[)/ ? ";" : " resolve;")
}')
export ESCAPED_SECRET SERVERS

# Only these are replaced. Every other $name in the template is nginx's own.
names='$GATEWAY_LISTEN $GATEWAY_TOKENS $GATEWAY_ACCESS_LOG $GATEWAY_LOG_LEVEL $GATEWAY_RATE $GATEWAY_RESOLVER
  $BASE_PATH $ESCAPED_SECRET $SERVERS'
(umask 077 && envsubst "$names" <"$(dirname "$0")/gateway.conf.template" >"$GATEWAY_FOLDER/nginx.conf")
exec nginx -p "$GATEWAY_FOLDER" -c "$GATEWAY_FOLDER/nginx.conf" -e stderr
