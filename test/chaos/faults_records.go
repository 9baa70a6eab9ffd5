package chaos

import (
	"context"
	"encoding/binary"
	"errors"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/IBM/sarama"

	"github.com/lifeboat-dr/lifeboat/test/stack"
)

var foreign = slices.Concat(breaks, []string{"sink.foreign_record", "sink.unknown_schema", "sink.incompatible_schema"})

// forgery makes a record's value from a real one.
type forgery func(genuine []byte, dice *rand.Rand) []byte

func recordFaults() []fault {
	forge := func(name string, cost cost, stops []string, value forgery) []fault {
		return onBothSides("Kafka", fault{name: "records: " + name, cost: cost, stops: stops}, func(ctx context.Context, t *trial, s side, dice *rand.Rand) error {
			return t.forge(ctx, s, dice, value)
		})
	}
	return slices.Concat(
		forge("an old record of the stream repeated", quick, nil, func(genuine []byte, _ *rand.Rand) []byte { return genuine }),
		forge("a foreign record in the stream", damaging, foreign, func(_ []byte, dice *rand.Rand) []byte {
			return pick(dice, []byte(`{"hello": "world"}`), nil, []byte("\x00\x00\x00\x30\x39 of an unknown schema"))
		}),
		forge("a cut-off record in the stream", damaging, foreign, func(genuine []byte, dice *rand.Rand) []byte { return genuine[:dice.IntN(len(genuine))] }),
		forge("a record with a corrupt run id in the stream", damaging, foreign, func(genuine []byte, _ *rand.Rand) []byte {
			const runAt = 6 // after the magic byte, the schema id and the kind
			run, size := binary.Varint(genuine[runAt:])
			return append(binary.AppendVarint(slices.Clone(genuine[:runAt]), run+1<<55), genuine[runAt+size:]...)
		}),
		onBothSides("Kafka", fault{name: "records: foreign records in the compacted topics"}, litter),
	)
}

func (t *trial) forge(ctx context.Context, s side, dice *rand.Rand, value forgery) error {
	return t.withKafka(ctx, s, func(client sarama.Client, _ sarama.ClusterAdmin) error {
		partition := dice.Int32N(3)
		genuine, err := oldestRecord(client, t.chain.Topic, partition)
		if err != nil {
			return err
		}
		return produce(client, t.chain.Topic, partition, genuine.Key, value(genuine.Value, dice))
	})
}

func litter(ctx context.Context, t *trial, s side, dice *rand.Rand) error {
	return t.withKafka(ctx, s, func(client sarama.Client, _ sarama.ClusterAdmin) (err error) {
		for _, suffix := range []string{"-configs", "-offsets", "-status", "-schemas"} {
			key := pick(dice, "somebody else's", "\xff\x00", `{"keytype":`, `["other",{"cut`)
			err = errors.Join(err, produce(client, t.id+suffix, 0, []byte(key), []byte(pick(dice, "\xff\xfe", `{"cut":`, ""))))
		}
		return err
	})
}

func oldestRecord(client sarama.Client, topic string, partition int32) (*sarama.ConsumerMessage, error) {
	client.Config().Consumer.IsolationLevel = sarama.ReadCommitted
	consumer, err := sarama.NewConsumerFromClient(client)
	if err != nil {
		return nil, err
	}
	records, err := consumer.ConsumePartition(topic, partition, sarama.OffsetOldest)
	if err != nil {
		return nil, err
	}
	defer records.AsyncClose()
	select {
	case record := <-records.Messages():
		if record != nil && len(record.Value) > 100 {
			return record, nil
		}
	case <-time.After(3 * time.Second):
	}
	return nil, errors.Join(errMissed, stack.ErrHopeless)
}

func produce(client sarama.Client, topic string, partition int32, key, value []byte) error {
	client.Config().Producer.Return.Successes, client.Config().Producer.Partitioner = true, sarama.NewManualPartitioner
	client.Config().Producer.MaxMessageBytes = 2 << 20
	producer, err := sarama.NewSyncProducerFromClient(client)
	if err != nil {
		return err
	}
	defer producer.Close()
	_, _, err = producer.SendMessage(&sarama.ProducerMessage{Topic: topic, Partition: partition, Key: sarama.ByteEncoder(key), Value: sarama.ByteEncoder(value)})
	return err
}
