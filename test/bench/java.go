package main

import (
	"context"
	"slices"
	"time"

	"github.com/IBM/sarama"

	"github.com/lifeboat-dr/lifeboat/test/servers"
	"github.com/lifeboat-dr/lifeboat/test/stack"
)

// The settings in this file are the fastest that were found for the Java chain.

const (
	byteArrays     = "org.apache.kafka.connect.converters.ByteArrayConverter"
	mongoConnector = "com.mongodb.kafka.connect."
	javaSuffix     = "_java"
	// largestRecord lets 10 MB documents through, which lifeboat carries at Kafka's defaults.
	largestRecord = "16777216"
)

func withLargeFetches(prefix string, config map[string]string) map[string]string {
	config[prefix+"max.poll.records"] = "5000"
	config[prefix+"max.partition.fetch.bytes"] = "8388608"
	return config
}

func startJava(ctx context.Context, on *ground) (contender, error) {
	properties := withLargeFetches("consumer.", map[string]string{
		"key.converter":               "org.apache.kafka.connect.storage.StringConverter",
		"value.converter":             byteArrays,
		"producer.enable.idempotence": "true",
		"producer.compression.type":   "lz4",
		"producer.batch.size":         "524288",
		"producer.linger.ms":          "2",
		"producer.max.request.size":   largestRecord,

		"producer.max.in.flight.requests.per.connection": "5",
	})
	on.keys.admit(properties, "", "producer.", "consumer.", "admin.")
	sites := javaSites{prod: stack.Site{Backend: on.Prod}, dr: stack.Site{Backend: on.DR}, keys: on.keys}
	var workers servers.Group
	for i, site := range []*stack.Site{&sites.prod, &sites.dr} {
		worker, err := servers.NewConnect(ctx, on.dir, []string{"prod-connect", "dr-connect"}[i], site.Kafka, properties)
		if err != nil {
			return contender{}, err
		}
		if on.keys != nil {
			worker.Command = slices.Insert(worker.Command, 1, "-Djavax.net.ssl.trustStore="+on.keys.mongoTrust, "-Djavax.net.ssl.trustStorePassword="+on.keys.password)
		}
		site.API = &stack.API{URL: worker.URL}
		worker.Ready = site.API.Health
		workers = append(workers, worker.Process)
	}
	// A paused task first finishes the poll that it is in.
	return contender{name: java, processes: workers, chain: sites.chain, suffix: javaSuffix, lingers: time.Second}, workers.Start(ctx)
}

type javaSites struct {
	prod, dr stack.Site
	keys     *keys
}

func (j javaSites) chain(database string) (stack.Chain, error) {
	topic := database + ".changes"
	for _, site := range []stack.Site{j.prod, j.dr} {
		err := site.WithKafka(func(_ sarama.Client, admin sarama.ClusterAdmin) error {
			return admin.CreateTopic(topic, &sarama.TopicDetail{
				NumPartitions: 6, ReplicationFactor: 1, ConfigEntries: map[string]*string{"max.message.bytes": new(largestRecord)},
			}, false)
		})
		if err != nil {
			return stack.Chain{}, err
		}
	}
	return stack.Chain{
		Topic:  topic,
		Source: &stack.Connector{API: j.prod.API, Name: "source-" + database, Config: j.source(database, topic)},
		Mirror: &stack.Connector{API: j.dr.API, Name: "mirror-" + database, Config: j.keys.admit(j.mirror(topic), "source.cluster.", "target.cluster.")},
		Sink:   &stack.Connector{API: j.dr.API, Name: "sink-" + database, Config: j.sink(database, topic)},
	}, nil
}

func (j javaSites) source(database, topic string) map[string]string {
	return map[string]string{
		"connector.class":       mongoConnector + "MongoSourceConnector",
		"connection.uri":        j.prod.Mongo.URI,
		"database":              database,
		"startup.mode":          "copy_existing",
		"output.format.key":     "json",
		"output.format.value":   "bson",
		"topic.namespace.map":   `{"*": "` + topic + `"}`,
		"poll.max.batch.size":   "10000",
		"poll.await.time.ms":    "100",
		"heartbeat.interval.ms": "10000",
	}
}

func (j javaSites) mirror(topic string) map[string]string {
	return withLargeFetches("source.consumer.", map[string]string{
		"connector.class":                  "org.apache.kafka.connect.mirror.MirrorSourceConnector",
		"source.cluster.alias":             "prod",
		"target.cluster.alias":             "dr",
		"source.cluster.bootstrap.servers": j.prod.Kafka.Bootstrap,
		"target.cluster.bootstrap.servers": j.dr.Kafka.Bootstrap,
		"topics":                           topic,
		"replication.policy.class":         "org.apache.kafka.connect.mirror.IdentityReplicationPolicy",
		"replication.factor":               "1",
		"emit.offset-syncs.enabled":        "false",
		"sync.topic.acls.enabled":          "false",
		"key.converter":                    byteArrays,
		"value.converter":                  byteArrays,
		"header.converter":                 byteArrays,
	})
}

func (j javaSites) sink(database, topic string) map[string]string {
	return map[string]string{
		"connector.class":             mongoConnector + "MongoSinkConnector",
		"connection.uri":              j.dr.Mongo.URI + "&w=majority&retryWrites=false",
		"topics":                      topic,
		"tasks.max":                   "6",
		"database":                    database + javaSuffix,
		"change.data.capture.handler": mongoConnector + "sink.cdc.mongodb.ChangeStreamHandler",
		"namespace.mapper":            mongoConnector + "sink.namespace.mapping.FieldPathNamespaceMapper",

		"namespace.mapper.value.collection.field": "ns.coll",
	}
}
