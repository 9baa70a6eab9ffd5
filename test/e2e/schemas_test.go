package e2e

import (
	"encoding/binary"
	"net/http"
	"testing"
	"time"

	"github.com/IBM/sarama"
	"github.com/stretchr/testify/require"

	"github.com/lifeboat-dr/lifeboat/internal/kafka"
	"github.com/lifeboat-dr/lifeboat/test/stack"
	"github.com/lifeboat-dr/lifeboat/test/stack/stacktest"
)

func TestTopicsGetTheDefaultsAtBothSites(t *testing.T) {
	t.Parallel()
	p := stacktest.New(t, stacktest.Options{})
	openShop(t, p, "shop", 10)
	p.Create()
	p.RequireEqual()
	for _, site := range []stack.Site{p.Prod, p.DR} {
		cluster, err := kafka.Connect(t.Context(), kafka.Config{Brokers: site.Kafka.Addresses})
		require.NoError(t, err)
		defer cluster.Close()
		topic, err := cluster.Topic(t.Context(), p.Chain.Topic)
		require.NoError(t, err)
		require.EqualValues(t, 6, topic.Partitions)
		settings, err := cluster.Settings(t.Context(), p.Chain.Topic)
		require.NoError(t, err)
		require.Equal(t, 7*24*time.Hour, settings.Retention)
	}
}

func TestARecordOfAnotherSchemaStopsTheSink(t *testing.T) {
	t.Parallel()
	p := stacktest.New(t, stacktest.Options{})
	var other struct{ ID uint32 }
	require.NoError(t, p.DR.API.Call(t.Context(), http.MethodPost, "/subjects/other/versions", map[string]string{"schema": `"string"`}, &other))
	config := sarama.NewConfig()
	config.Producer.Return.Successes, config.Metadata.Retry.Max, config.Producer.Retry.Max = true, 100, 100
	producer, err := sarama.NewSyncProducer(p.DR.Kafka.Addresses, config)
	require.NoError(t, err)
	defer producer.Close()

	withSchema := func(id uint32) []byte { return append(binary.BigEndian.AppendUint32([]byte{0}, id), 2, 'x') }
	for code, value := range map[string][]byte{
		"sink.unknown_schema": withSchema(other.ID + 100), "sink.incompatible_schema": withSchema(other.ID), "sink.foreign_record": []byte("{}"),
	} {
		sink := p.Stack.Chain("-" + p.Database(code)).Sink
		_, _, err := producer.SendMessage(&sarama.ProducerMessage{Topic: sink.Config["topics"], Value: sarama.ByteEncoder(value)})
		require.NoError(t, err)
		require.NoError(t, sink.Put(t.Context()))
		p.RequireFault(sink, code)
	}
}

func TestTheChainRunsOnOutsideRegistries(t *testing.T) {
	t.Parallel()
	outside := stacktest.New(t, stacktest.Options{})
	p := stacktest.New(t, stacktest.Options{Args: map[string][]string{
		stack.ProdAPI: {"--schema-registry-url", outside.Prod.API.URL}, stack.DRAPI: {"--schema-registry-url", outside.DR.API.URL},
	}})
	p.Chain.Mirror.Config["source.schema.registry.url"] = outside.Prod.API.URL
	openShop(t, p, "shop", 10)
	p.Create()
	p.RequireEqual()
	var subjects []string
	require.NoError(t, outside.DR.API.Call(t.Context(), http.MethodGet, "/subjects", nil, &subjects))
	require.Equal(t, []string{p.Chain.Topic + "-value"}, subjects)
}
