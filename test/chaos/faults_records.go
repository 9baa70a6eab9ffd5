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
		stateFaults(),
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

var foreignKeys = []string{"somebody else's", "\xff\x00", `{"keytype":`, `["other",{"cut`}

func litter(ctx context.Context, t *trial, s side, dice *rand.Rand) error {
	return t.withKafka(ctx, s, func(client sarama.Client, _ sarama.ClusterAdmin) (err error) {
		for _, suffix := range stateTopics {
			key := pick(dice, foreignKeys...)
			err = errors.Join(err, produce(client, t.id+suffix, 0, []byte(key), []byte(pick(dice, "\xff\xfe", `{"cut":`, ""))))
		}
		return err
	})
}

func oldestRecord(client sarama.Client, topic string, partition int32) (oldest *sarama.ConsumerMessage, err error) {
	err = readCommitted(client, topic, partition, 3*time.Second, func(record *sarama.ConsumerMessage) bool {
		oldest = record
		return false
	})
	if err == nil && (oldest == nil || len(oldest.Value) <= 100) {
		err = errors.Join(errMissed, stack.ErrHopeless)
	}
	return oldest, err
}

// readCommitted hands a partition's records to take, until that has enough or none comes for a while.
func readCommitted(client sarama.Client, topic string, partition int32, while time.Duration, take func(*sarama.ConsumerMessage) (more bool)) error {
	client.Config().Consumer.IsolationLevel = sarama.ReadCommitted
	consumer, err := sarama.NewConsumerFromClient(client)
	if err != nil {
		return err
	}
	records, err := consumer.ConsumePartition(topic, partition, sarama.OffsetOldest)
	if err != nil {
		return err
	}
	defer records.AsyncClose()
	for {
		select {
		case record := <-records.Messages():
			if record == nil || !take(record) {
				return nil
			}
		case <-time.After(while):
			return nil
		}
	}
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
