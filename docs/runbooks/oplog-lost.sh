#!/bin/sh
# Starts a stream whose source has lost its place, and sends only what changed. It is safe to run again.
set -eu
. "$(dirname "$0")/operate.sh"
: "${PROD_API:?set it to the URL of the PROD API}" "${DR_API:?set it to the URL of the DR API}"

operate "$DR_API" repair "$PROD_API"
