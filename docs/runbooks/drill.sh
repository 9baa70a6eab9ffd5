#!/bin/sh
# Says whether a failover would succeed now, and how much it could lose. It changes nothing.
set -eu
. "$(dirname "$0")/operate.sh"
: "${DR_API:?set it to the URL of the DR API}"

operate "$DR_API" failover "${PROD_API:-}" '"dry_run": true'
