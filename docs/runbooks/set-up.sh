#!/bin/sh
# Creates the connectors that replicate all of PROD to DR. It is safe to run again.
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

# put API NAME takes the config on standard input, which keeps passwords out of the process list.
put() {
	reply=$(curl --silent --show-error --fail-with-body --request PUT \
		--header 'Content-Type: application/json' --data-binary @- \
		--url "${1%/}/connectors/$2/config") || {
		printf 'Could not create %s. %s\n' "$2" "$reply" >&2
		exit 1
	}
	echo "$2 is configured"
}

put "$PROD_API" source <<JSON
{
  "connector.class": "lifeboat.SourceConnector",
  "connection.uri": "$PROD_MONGO"
}
JSON

put "$DR_API" mirror <<JSON
{
  "connector.class": "lifeboat.MirrorConnector",
  "source.cluster.bootstrap.servers": "$PROD_KAFKA",
  "topics": "mongo.source.changes"
}
JSON

put "$DR_API" sink <<JSON
{
  "connector.class": "lifeboat.SinkConnector",
  "connection.uri": "$DR_MONGO",
  "topics": "mongo.source.changes"
}
JSON
