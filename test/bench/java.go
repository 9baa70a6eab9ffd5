package main

import (
	"context"

	"github.com/IBM/sarama"

	"github.com/lifeboat-dr/lifeboat/test/servers"
	"github.com/lifeboat-dr/lifeboat/test/stack"
)

// The settings in this file are the fastest that were found for the Java chain.

const (
	byteArrays     = "org.apache.kafka.connect.converters.ByteArrayConverter"
	mongoConnector = "com.mongodb.kafka.connect."
)

func withLargeFetches(prefix string, config map[string]string) map[string]string {
	config[prefix+"max.poll.records"] = "5000"
	config[prefix+"max.partition.fetch.bytes"] = "8388608"
	return config
}

func startJava(ctx context.Context, dir string, on *stack.Servers) (contender, error) {
	properties := withLargeFetches("consumer.", map[string]string{
		"key.converter":               "org.apache.kafka.connect.storage.StringConverter",
		"value.converter":             byteArrays,
		"producer.enable.idempotence": "true",
		"producer.compression.type":   "lz4",
		"producer.batch.size":         "524288",
		"producer.linger.ms":          "2",

		"producer.max.in.flight.requests.per.connection": "5",
	})
	sites := javaSites{prod: stack.Site{Backend: on.Prod}, dr: stack.Site{Backend: on.DR}}
	var workers servers.Group
	for i, site := range []*stack.Site{&sites.prod, &sites.dr} {
		worker, err := servers.NewConnect(ctx, dir, []string{"prod-connect", "dr-connect"}[i], site.Kafka, properties)
		if err != nil {
			return contender{}, err
		}
		site.API = &stack.API{URL: worker.URL}
		worker.Ready = site.API.Health
		workers = append(workers, worker.Process)
	}
	return contender{java, workers, nil, sites.chain}, workers.Start(ctx)
}

type javaSites struct{ prod, dr stack.Site }

func (j javaSites) chain(database string) (stack.Chain, error) {
	topic := database + ".changes"
	for _, site := range []stack.Site{j.prod, j.dr} {
		err := site.WithKafka(func(_ sarama.Client, admin sarama.ClusterAdmin) error {
			return admin.CreateTopic(topic, &sarama.TopicDetail{NumPartitions: 6, ReplicationFactor: 1}, false)
		})
		if err != nil {
			return stack.Chain{}, err
		}
	}
	return stack.Chain{
		Topic:  topic,
		Source: &stack.Connector{API: j.prod.API, Name: "source-" + database, Config: j.source(database, topic)},
		Mirror: &stack.Connector{API: j.dr.API, Name: "mirror-" + database, Config: j.mirror(topic)},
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
		"database":                    database,
		"change.data.capture.handler": mongoConnector + "sink.cdc.mongodb.ChangeStreamHandler",
		"namespace.mapper":            mongoConnector + "sink.namespace.mapping.FieldPathNamespaceMapper",

		"namespace.mapper.value.database.field":   "ns.db",
		"namespace.mapper.value.collection.field": "ns.coll",
	}
}
