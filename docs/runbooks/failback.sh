#!/bin/sh
# failback.sh FILE saves the stranded writes in FILE, and makes the old PROD the standby. It is safe to run again.
set -eu
. "$(dirname "$0")/operate.sh"
: "${PROD_API:?set it to the URL of the PROD API}" "${DR_API:?set it to the URL of the DR API}"
file=${1:?name a file for the stranded writes}

# A file from an earlier run is kept: it may be the only copy of those writes.
if [ ! -e "$file" ]; then
	umask 077
	if ! post "$PROD_API" /stranded "$DR_API" >"$file.part" || ! tail -n 1 "$file.part" | grep -q '^{"receipt":'; then
		tail -n 1 "$file.part" >&2
		rm "$file.part"
		exit 1
	fi
	sync
	mv "$file.part" "$file"
fi

receipt=$(tail -n 1 "$file" | sed -n 's/^{"receipt":"\([^"\\]*\)".*/\1/p')
operate "$PROD_API" failback "$DR_API" "\"receipt\": \"$receipt\""
