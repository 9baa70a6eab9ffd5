#!/bin/sh
# switchover.sh [TO FROM] makes the site whose API is TO take the writes: by default, DR. It is safe to run again.
set -eu
. "$(dirname "$0")/operate.sh"
to=${1:-${DR_API:?set it to the URL of the DR API}}
from=${2:-${PROD_API:?set it to the URL of the PROD API}}

operate "$to" switchover "$from"
