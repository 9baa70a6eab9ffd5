#!/bin/sh
# Creates the connectors that replicate all of PROD to DR. It is safe to run again.
# Where the APIs have credentials, LIFEBOAT_PROD_TOKEN and LIFEBOAT_DR_TOKEN hold their secrets.
set -eu
: "${PROD_API:?set it to the URL of the PROD API}" "${DR_API:?set it to the URL of the DR API}"
: "${PROD_MONGO:?set it to the URI of PROD MongoDB}" "${DR_MONGO:?set it to the URI of DR MongoDB}"
: "${PROD_KAFKA:?set it to the bootstrap address of PROD Kafka}"

case "$PROD_MONGO$DR_MONGO$PROD_KAFKA" in
*[\"\\[:space:]]*)
	echo 'A URI or address holds a quote, backslash or space: remove or percent-encode it.' >&2
	exit 1
	;;
esac

# put API NAME TOKEN takes the config on standard input. No secret reaches the process list.
put() {
	reply=$(
		curl --silent --show-error --fail-with-body --request PUT --header @/dev/fd/3 \
			--header 'Content-Type: application/json' --data-binary @- \
			--url "${1%/}/connectors/$2/config" 3<<HEADER
${3:+Authorization: Bearer $3}
HEADER
	) || {
		printf 'Could not create %s. %s\n' "$2" "$reply" >&2
		exit 1
	}
	echo "$2 is configured"
}

put "$PROD_API" source "${LIFEBOAT_PROD_TOKEN:-}" <<JSON
{
  "connector.class": "lifeboat.SourceConnector",
  "connection.uri": "$PROD_MONGO"
}
JSON

put "$DR_API" mirror "${LIFEBOAT_DR_TOKEN:-}" <<JSON
{
  "connector.class": "lifeboat.MirrorConnector",
  "source.cluster.bootstrap.servers": "$PROD_KAFKA",
  "topics": "mongo.source.changes"
}
JSON

put "$DR_API" sink "${LIFEBOAT_DR_TOKEN:-}" <<JSON
{
  "connector.class": "lifeboat.SinkConnector",
  "connection.uri": "$DR_MONGO",
  "topics": "mongo.source.changes"
}
JSON
