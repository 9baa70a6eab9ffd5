package mm2

import (
	"maps"
	"slices"
	"testing"

	"github.com/IBM/sarama"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lifeboat-dr/lifeboat/connect/config"
	"github.com/lifeboat-dr/lifeboat/internal/kafka"
	"github.com/lifeboat-dr/lifeboat/mirror"
)

func with(more config.Values) config.Values {
	values := config.Values{
		"name": "m", "connector.class": "MirrorSourceConnector", "source.cluster.alias": "prod", "target.cluster.alias": "dr",
		"source.cluster.bootstrap.servers": "prod:9092", "target.cluster.bootstrap.servers": "dr:9092",
	}
	maps.Copy(values, more)
	return values
}

func TestKeysAreHonouredOrRefused(t *testing.T) {
	taken := config.Values{
		"groups": "app.*", "emit.heartbeats.interval.seconds": "5", "producer.override.max.request.size": "9000000",
		"source.consumer.isolation.level": " READ_COMMITTED", "consumer.auto.offset.reset": "latest", "admin.timeout.ms": "1",
		"producer.override.bootstrap.servers": "dr:9092", "value.converter": byteArrays, "transforms": "",
		"replication.policy.class": "IdentityReplicationPolicy", "source.cluster.ssl.key.password": "${env:KEY}",
	}
	refused := config.Values{
		"replication.policy.class": "com.example.Policy", "topic.filter.class": "com.example.Filter", "groups": "(?!a)",
		"value.converter": "org.apache.kafka.connect.json.JsonConverter", "transforms": "mask", "errors.tolerance": "all",
		"source.consumer.isolation.level": "read_uncommitted", "consumer.auto.offset.reset": "none", "topic.exclude": "a",
		"producer.override.bootstrap.servers": "other:9092", "source.consumer.sasl.mechanism": "PLAIN", "offsets.storage.topic": "x",
		"producer.override.interceptor.classes": "com.example.Audit", "metric.reporters": "com.example.Reporter",
		"topic.creation.default.retention.ms": "1", "emit.checkpoints.enabled": "maybe", "target.cluster.alias": "prod",
	}
	for _, connector := range Connectors() {
		assert.Empty(t, connector.Class().ReviewUnresolved(with(taken)))
		for key, value := range refused {
			values := with(taken)
			values[key] = value
			assert.Contains(t, connector.Class().ReviewUnresolved(values).Summary(), key)
		}
	}
	assert.True(t, fromEnd(taken))
}

func TestPolicies(t *testing.T) {
	identity := config.Values{"replication.policy.class": identityPolicy}
	for _, c := range []struct {
		keys        config.Values
		topic, copy string
	}{
		{nil, "orders", "prod.orders"},
		{nil, "eu.orders", "prod.eu.orders"},
		{nil, "orders.dr", "prod.orders.dr"},
		{nil, "mydr.orders", "prod.mydr.orders"},
		{nil, "orders.internal", "prod.orders.internal"},
		{nil, "dr.orders", ""},
		{nil, "eu.dr.orders", ""},
		{nil, "dr.heartbeats", ""},
		{nil, "lifeboat-configs", ""},
		{config.Values{"topics.exclude": ""}, "a.replica", "prod.a.replica"},
		{config.Values{"topics.exclude": ""}, "mm2-offsets.eu.internal", ""},
		{config.Values{"topics.exclude": ""}, "eu.checkpoints.internal", ""},
		{config.Values{"topics.blacklist": "a, or.*"}, "orders", ""},
		{config.Values{"topics": "order"}, "orders", ""},
		{config.Values{"topics": "a"}, "eu.heartbeats", "prod.eu.heartbeats"},
		{config.Values{"topics": "a", "heartbeats.replication.enabled": "false"}, "heartbeats", ""},
		{config.Values{"replication.policy.separator": "_"}, "dr.orders", "prod_dr.orders"},
		{config.Values{"replication.policy.separator": "_"}, "dr_orders", ""},
		{identity, "dr.orders", "dr.orders"},
		{identity, "heartbeats", "prod.heartbeats"},
		{identity, "lifeboat-configs", ""},
		{identity, "dr.heartbeats", ""},
	} {
		p, got := newPolicy(with(c.keys), "lifeboat-mm2"), ""
		if p.copies(c.topic) {
			got = p.rename(c.topic)
		}
		assert.Equal(t, c.copy, got, "%s with %v", c.topic, c.keys)
	}
	p := newPolicy(with(config.Values{"replication.policy.separator": "_"}), "lifeboat")
	assert.Equal(t, []string{"prod_checkpoints_internal", "mm2-offset-syncs_dr_internal", "mm2-offset-syncs_prod_internal"},
		[]string{p.checkpointsTopic(), p.syncsTopic(mirror.Source), p.syncsTopic(mirror.Target)})
}

func TestDenialsToReadOfAnyPatternAreCopied(t *testing.T) {
	rule := func(name string, pattern sarama.AclResourcePatternType, permission sarama.AclPermissionType) kafka.ACL {
		return kafka.ACL{
			ResourceType: sarama.AclResourceTopic, ResourceName: name, ResourcePatternType: pattern,
			Operation: sarama.AclOperationRead, PermissionType: permission,
		}
	}
	noWrites := rule("*", sarama.AclPatternLiteral, sarama.AclPermissionDeny)
	noWrites.Operation = sarama.AclOperationWrite
	got := newPolicy(with(nil), "lifeboat").aclsOfCopies([]string{"orders", "stock"}, []kafka.ACL{
		noWrites,
		rule("*", sarama.AclPatternLiteral, sarama.AclPermissionAllow),
		rule("or", sarama.AclPatternPrefixed, sarama.AclPermissionDeny),
	})
	assert.Equal(t, []kafka.ACL{rule("prod.orders", sarama.AclPatternLiteral, sarama.AclPermissionDeny)}, got)
}

func file(more File) File {
	f := File{
		"clusters": "prod, dr", "prod.bootstrap.servers": "prod:9092", "dr.bootstrap.servers": "dr:9092", "prod->dr.enabled": "true",
		"topics": "a", "prod->dr.topics": "b", "security.protocol": "SSL", "prod.ssl.truststore.location": "/trust",
		"dr.group.id": "mine", "prod.consumer.security.protocol": "SSL", "prod.consumer.auto.offset.reset": "latest",
	}
	maps.Copy(f, more)
	return f
}

func TestFile(t *testing.T) {
	sites, err := file(nil).Sites(nil)
	require.NoError(t, err)
	require.Len(t, sites, 1)
	assert.Equal(t, []string{
		"dr->prod.MirrorHeartbeatConnector",
		"prod->dr.MirrorCheckpointConnector", "prod->dr.MirrorHeartbeatConnector", "prod->dr.MirrorSourceConnector",
	}, slices.Sorted(maps.Keys(sites[0].Connectors)))
	assert.Equal(t, with(config.Values{
		"name": "prod->dr.MirrorSourceConnector", "connector.class": javaPackage + "MirrorSourceConnector",
		"enabled": "true", "topics": "b", "source.consumer.auto.offset.reset": "latest",
	}), sites[0].Connectors["prod->dr.MirrorSourceConnector"])
	assert.Equal(t, config.Values{
		"security.protocol": "SSL", "dr.security.protocol": "SSL", "dr.bootstrap.servers": "dr:9092",
		"prod.security.protocol": "SSL", "prod.bootstrap.servers": "prod:9092", "prod.ssl.truststore.location": "/trust",
	}, file(nil).Security("dr"))

	for cause, more := range map[string]File{
		"at least two clusters":  {"clusters": "prod"},
		"prod->eu.enabled names": {"prod->eu.enabled": "true"},
		"no flow":                {"prod->dr.enabled": "false"},
		"bootstrap.servers":      {"dr.bootstrap.servers": ""},
		"circle":                 {"dr->prod.enabled": "true", "topics": "b", "replication.policy.class": identityPolicy},
		"one client":             {"prod.consumer.security.protocol": "PLAINTEXT"},
		"transforms":             {"prod->dr.transforms": "mask"},
	} {
		_, err := file(more).Sites(nil)
		assert.ErrorContains(t, err, cause)
	}
}
