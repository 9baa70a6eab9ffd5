package servers_test

import (
	"testing"

	"github.com/IBM/sarama"
	"github.com/stretchr/testify/require"
	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/lifeboat-dr/lifeboat/test/servers"
)

func TestSlowKafkaKeepsItsTopicsAcrossAKill(t *testing.T) {
	t.Parallel()
	cluster, err := servers.StartKafka(t.Context(), t.TempDir(), servers.KafkaOptions{})
	require.NoError(t, err)
	defer cluster.Stop()
	admin := func() sarama.ClusterAdmin {
		admin, err := sarama.NewClusterAdmin(cluster.Addresses, sarama.NewConfig())
		require.NoError(t, err)
		t.Cleanup(func() { _ = admin.Close() })
		return admin
	}
	require.NoError(t, admin().CreateTopic("kept", &sarama.TopicDetail{NumPartitions: 1, ReplicationFactor: 1}, false))

	cluster.Stop()
	require.False(t, cluster.Brokers[0].Running())
	require.NoError(t, cluster.Brokers.Start(t.Context()))

	topics, err := admin().ListTopics()
	require.NoError(t, err)
	require.Contains(t, topics, "kept")
}

func TestMongoOfThreeMembersTakesMajorityWrites(t *testing.T) {
	t.Parallel()
	set, err := servers.StartMongo(t.Context(), t.TempDir(), servers.MongoOptions{Members: 3})
	require.NoError(t, err)
	defer set.Stop()
	client, err := mongo.Connect(options.Client().ApplyURI(set.URI + "&w=majority"))
	require.NoError(t, err)
	defer client.Disconnect(t.Context())

	set.Members[2].Kill()
	_, err = client.Database("shop").Collection("orders").InsertOne(t.Context(), bson.M{"_id": 1})
	require.NoError(t, err)
}

func TestMissingToolIsNamedWithAdvice(t *testing.T) {
	t.Parallel()
	_, err := servers.FindTool("install it", "no-such-tool")
	require.EqualError(t, err, "no-such-tool is not on PATH: install it")
}
