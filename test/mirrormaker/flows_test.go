package mirrormaker

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/IBM/sarama"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lifeboat-dr/lifeboat/test/servers"
	"github.com/lifeboat-dr/lifeboat/test/stack"
	"github.com/lifeboat-dr/lifeboat/test/stack/stacktest"
)

const bothWays = "\ufeff" + `# As an editor on Windows saves it.
clusters = prod, dr
config.providers = env
config.providers.env.class = org.apache.kafka.common.config.provider.EnvVarConfigProvider
prod.bootstrap.servers = ${env:PROD_BROKERS}
dr.bootstrap.servers = %s
prod->dr.enabled = true
dr->prod.enabled = TRUE
topics = .*orders.*
prod->dr.topics.exclude = .*private
tasks.max = 2
replication.factor = 1
offset.storage.replication.factor = 1
dr.producer.max.request.size = 20000000
sync.group.offsets.enabled = true
emit.checkpoints.interval.seconds = 1
sync.topic.configs.interval.seconds = 1
sync.topic.acls.interval.seconds = 1
`

// flows is two processes that run one file, each for the cluster beside it.
type flows struct {
	prodServer, drServer *servers.Kafka
	atDR                 *servers.Process
	source               *stack.Connector
}

func (f flows) clusters(t *testing.T) (prod, dr cluster) {
	return open(t, f.prodServer), open(t, f.drServer)
}

func TestPropertiesFile(t *testing.T) {
	p := stacktest.New(t, stacktest.Options{OwnKafka: &servers.KafkaOptions{Properties: map[string]string{
		"authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer", "super.users": "User:ANONYMOUS",
	}}})
	p.Stop()
	t.Setenv("PROD_BROKERS", p.Prod.Kafka.Bootstrap)
	file := filepath.Join(t.TempDir(), "mm2.properties")
	require.NoError(t, os.WriteFile(file, []byte(strings.ReplaceAll(fmt.Sprintf(bothWays, p.DR.Kafka.Bootstrap), "\n", " \r\n")), 0o600))
	startMirrorMaker(t, p, file, "--clusters", "prod")
	process, api := startMirrorMaker(t, p, file, "--clusters", "dr")
	f := flows{p.Prod.Kafka, p.DR.Kafka, process, &stack.Connector{API: api, Name: "prod->dr.MirrorSourceConnector"}}

	t.Run("new topics and partitions are copied, and nothing circles", f.copies)
	t.Run("settings and ACLs follow", f.settings)
	t.Run("group offsets are translated exactly", f.translates)
	t.Run("a gap stops the copy", f.gap)
}

func (f flows) copies(t *testing.T) {
	prod, dr := f.clusters(t)
	for _, topic := range []string{"orders.private", "stock", "orders"} {
		prod.create(topic, 1, nil)
		prod.write(topic, 0, "a", "b", last)
	}
	requireCopy(t, prod, dr, "orders", "prod.orders", 0)
	require.NoError(t, prod.CreatePartitions("orders", 2, nil, false))
	prod.write("orders", 1, "c", last)
	requireCopy(t, prod, dr, "orders", "prod.orders", 1)

	// Once these have crossed, each flow has seen the copies that the other made before.
	dr.create("orders", 1, nil)
	dr.write("orders", 0, "d", last)
	requireCopy(t, dr, prod, "orders", "dr.orders", 0)
	prod.create("orders.late", 1, nil)
	prod.write("orders.late", 0, last)
	requireCopy(t, prod, dr, "orders.late", "prod.orders.late", 0)
	for _, side := range []cluster{prod, dr} {
		topics, err := side.ListTopics()
		require.NoError(t, err)
		for topic := range topics {
			require.NotRegexp(t, `^(prod\.dr\.|dr\.prod\.|prod\..*(private|stock|internal)$)`, strings.TrimSuffix(topic, ".checkpoints.internal"))
		}
	}
}

func (f flows) settings(t *testing.T) {
	prod, dr := f.clusters(t)
	const topic = "orders.tuned"
	setting := func(t require.TestingT, name string) string {
		topics, err := dr.DescribeConfigs([]*sarama.ConfigResource{
			{Type: sarama.TopicResource, Name: "prod." + topic, ConfigNames: []string{name}},
		}, sarama.DescribeConfigsOptions{})
		require.NoError(t, err)
		require.Len(t, topics[0].Configs, 1)
		return topics[0].Configs[0].Value
	}
	prod.create(topic, 1, map[string]*string{
		"cleanup.policy": new("compact"), "segment.ms": new("1234567"), "message.timestamp.type": new("LogAppendTime"),
	})
	prod.write(topic, 0, last)
	requireCopy(t, prod, dr, topic, "prod."+topic, 0)
	require.Equal(t, []string{"compact", "1234567", "CreateTime"},
		[]string{setting(t, "cleanup.policy"), setting(t, "segment.ms"), setting(t, "message.timestamp.type")})

	require.NoError(t, prod.IncrementalAlterConfig(sarama.TopicResource, topic, map[string]sarama.IncrementalAlterConfigsEntry{
		"segment.ms":     {Operation: sarama.IncrementalAlterConfigsOperationDelete},
		"retention.ms":   {Value: new("99999999")},
		"cleanup.policy": {Value: new("delete")},
	}, false))
	eventually(t, func(t *assert.CollectT) {
		require.Equal(t, []string{"delete", "604800000", "99999999"},
			[]string{setting(t, "cleanup.policy"), setting(t, "segment.ms"), setting(t, "retention.ms")})
	})

	rule := func(user string, operation sarama.AclOperation) *sarama.Acl {
		return &sarama.Acl{Principal: "User:" + user, Host: "*", Operation: operation, PermissionType: sarama.AclPermissionAllow}
	}
	require.NoError(t, prod.CreateACLs([]*sarama.ResourceAcls{{
		ResourceType: sarama.AclResourceTopic, ResourceName: topic, ResourcePatternType: sarama.AclPatternLiteral,
		Acls: []*sarama.Acl{rule("writer", sarama.AclOperationWrite), rule("owner", sarama.AclOperationAll)},
	}}))
	eventually(t, func(t *assert.CollectT) {
		found, err := dr.ListAcls(sarama.AclFilter{
			ResourceType: sarama.AclResourceTopic, ResourcePatternTypeFilter: sarama.AclPatternAny,
			Operation: sarama.AclOperationAny, PermissionType: sarama.AclPermissionAny,
		})
		require.NoError(t, err)
		require.Len(t, found, 1)
		require.Equal(t, "prod."+topic, found[0].ResourceName)
		require.Equal(t, []*sarama.Acl{rule("owner", sarama.AclOperationRead)}, found[0].Acls)
	})
}

// writeWithHoles leaves markers, aborted records and runs of equal records in a topic.
func writeWithHoles(t *testing.T, to cluster, topic string, dice *rand.Rand) {
	config := clientConfig()
	config.Producer.Transaction.ID, config.Producer.Transaction.Retry.Backoff = topic, 5*time.Millisecond
	config.Producer.Transaction.Retry.Max = 5000
	producer, err := sarama.NewSyncProducer(to.server.Addresses, config)
	require.NoError(t, err)
	defer producer.Close()
	for round := range 15 {
		var messages []*sarama.ProducerMessage
		now := time.Now()
		for i := range 1 + dice.IntN(1<<dice.IntN(10)) {
			messages = append(messages, &sarama.ProducerMessage{Topic: topic, Timestamp: now, Value: sarama.StringEncoder(fmt.Sprint(round, i/3))})
		}
		require.NoError(t, producer.BeginTxn())
		require.NoError(t, producer.SendMessages(messages))
		if round%4 == 1 {
			require.NoError(t, producer.AbortTxn())
		} else {
			require.NoError(t, producer.CommitTxn())
		}
	}
}

func (f flows) translates(t *testing.T) {
	prod, dr := f.clusters(t)
	const topic, copied = "orders.holes", "prod.orders.holes"
	dice := rand.New(rand.NewPCG(1, 1))
	prod.create(topic, 1, nil)
	dr.await(copied, 0)
	writeWithHoles(t, prod, topic, dice)
	f.atDR.Kill()
	writeWithHoles(t, prod, topic, dice)
	require.NoError(t, f.atDR.Start(t.Context()))
	prod.write(topic, 0, last)
	source, target := prod.read(topic, 0), dr.read(copied, 0)
	require.Equal(t, contents(source, 0), contents(target, 0))

	end := source[len(source)-1].Offset + 1
	offsets := []int64{end / 2, 0, 1, end - 1, end}
	for range 40 {
		offsets = append(offsets, dice.Int64N(end))
	}
	requireExact := func() {
		for i, offset := range offsets {
			prod.commit(fmt.Sprint("group", i), topic, offset)
		}
		for i, offset := range offsets {
			eventually(t, func(t *assert.CollectT) {
				translated := dr.committed(t, fmt.Sprint("group", i), copied)
				require.GreaterOrEqual(t, translated, int64(0))
				require.Len(t, contents(target, translated), len(contents(source, offset)), "%d became %d", offset, translated)
			})
		}
	}
	prod.commit("connect-sink", topic, 1)
	requireExact()
	for i := range offsets {
		offsets[i] = min(end, offsets[i]+dice.Int64N(60))
	}
	requireExact()
	require.EqualValues(t, -1, dr.committed(t, "connect-sink", copied))

	seen := filepath.Join(t.TempDir(), "seen")
	require.NoError(t, servers.RunWithConnect(t.Context(), "testdata/Remote.java", seen, dr.server.Bootstrap, "prod", "group0"))
	text, err := os.ReadFile(seen)
	require.NoError(t, err)
	require.Equal(t, fmt.Sprintf("upstream [prod]\nhops 1\ncheckpoints [prod.checkpoints.internal]\noffset %s-0 %d note\nheartbeat dr prod true\n",
		copied, dr.committed(t, "group0", copied)), string(text))
}

func (f flows) gap(t *testing.T) {
	prod, dr := f.clusters(t)
	const topic = "orders.short"
	prod.create(topic, 1, nil)
	prod.write(topic, 0, "copied", last)
	requireCopy(t, prod, dr, topic, "prod."+topic, 0)
	f.atDR.Kill()
	prod.write(topic, 0, "expired", "kept")
	require.NoError(t, prod.DeleteRecords(topic, map[int32]int64{0: 3}))
	require.NoError(t, f.atDR.Start(t.Context()))
	var trace string
	eventually(t, func(c *assert.CollectT) {
		tasks, err := f.source.Tasks(t.Context())
		require.NoError(c, err)
		trace = fmt.Sprint(tasks)
		require.Regexp(c, `FAILED mirror.retention_passed: .*dropped offsets 2 to 2 `, trace)
	})
	stored := func(t require.TestingT) int64 {
		end, err := dr.client.GetOffset("prod."+topic, 0, sarama.OffsetNewest)
		require.NoError(t, err)
		return end
	}
	before := stored(t)
	require.LessOrEqual(t, before, int64(4), "two records and their markers")
	accept := map[string]string{"accept.loss": regexp.MustCompile(`loss-\w+`).FindString(trace)}
	require.NoError(t, f.source.Call(t.Context(), http.MethodPatch, "/config", accept, nil))
	eventually(t, func(t *assert.CollectT) { require.Greater(t, stored(t), before) })
}
