package sink

import (
	"context"
	"log"
	"os"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/lifeboat-dr/lifeboat/internal/kafka"
	"github.com/lifeboat-dr/lifeboat/internal/mongodb"
	"github.com/lifeboat-dr/lifeboat/test/servers"
)

var (
	testURI     string
	testBrokers []string
	testClient  *mongodb.Client
	testCluster *kafka.Cluster
)

func TestMain(m *testing.M) {
	dir, err := os.MkdirTemp("", "lifeboat-sink")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)
	ctx := context.Background()
	var (
		starts errgroup.Group
		broker *servers.Kafka
		set    *servers.Mongo
	)
	starts.Go(func() (err error) {
		if broker, err = servers.StartKafka(ctx, dir, servers.KafkaOptions{}); err == nil {
			testBrokers = broker.Addresses
			testCluster, err = kafka.Connect(ctx, kafka.Config{Brokers: testBrokers})
		}
		return err
	})
	starts.Go(func() (err error) {
		if set, err = servers.StartMongo(ctx, dir, servers.MongoOptions{}); err == nil {
			testURI = set.URI
			testClient, err = mongodb.Connect(ctx, testURI)
		}
		return err
	})
	if err := starts.Wait(); err != nil {
		log.Panic(err)
	}
	defer broker.Stop()
	defer set.Stop()
	defer testCluster.Close()
	m.Run()
}
