// Package journal reads and writes the site's internal topics. Keys and values
// are as Kafka Connect has them, so the format version travels in a header.
//
// Unlike a kafka.Table, a journal can be read without waiting for open
// transactions. Whoever is about to fence a dead writer needs that, because the
// transaction that it would wait for is the one that fencing aborts.
package journal

import (
	"context"
	"fmt"
	"strings"

	"github.com/lifeboat-dr/lifeboat/internal/fault"
	"github.com/lifeboat-dr/lifeboat/internal/kafka"
)

const (
	formatHeader = "lifeboat.format"
	format       = "1"
)

var headers = []kafka.Header{{Key: []byte(formatHeader), Value: []byte(format)}}

// Record makes a record of an internal topic. A nil value deletes the key.
func Record(key string, value []byte) kafka.Record {
	return kafka.Record{Key: []byte(key), Value: value, Headers: headers}
}

// Journal is the latest value of each key of a compacted topic. It is for one goroutine.
type Journal struct {
	Partition kafka.Partition
	Values    map[string][]byte

	cluster *kafka.Cluster
	reader  *kafka.Reader
	prefix  string
	next    int64
}

// Open makes the topic if it is missing, and reads the keys that start with
// prefix, up to the first open transaction.
func Open(ctx context.Context, cluster *kafka.Cluster, topic, prefix string) (*Journal, error) {
	described, err := cluster.EnsureTopic(ctx, kafka.TopicSpec{Name: topic, Partitions: 1, Compact: true})
	if err != nil {
		return nil, err
	}
	if described.Partitions != 1 {
		return nil, &fault.Error{
			Code: "connect.topic_partitions", Msg: fmt.Sprintf("topic %s has %d partitions and must have one", topic, described.Partitions),
			Remedy: "choose a --group-id that nothing else on this Kafka cluster uses",
		}
	}
	j := &Journal{Partition: kafka.Partition{Topic: topic}, Values: map[string][]byte{}, cluster: cluster, prefix: prefix}
	if j.next, _, err = cluster.Bounds(ctx, j.Partition); err != nil {
		return nil, err
	}
	if j.reader, err = cluster.NewReader(ctx, []kafka.Position{{Partition: j.Partition, Offset: j.next}}); err != nil {
		return nil, err
	}
	stable, err := j.step(ctx)
	if err == nil {
		err = j.readTo(ctx, stable)
	}
	if err != nil {
		j.Close()
		return nil, err
	}
	return j, nil
}

// Close stops reading. Values stays usable.
func (j *Journal) Close() { j.reader.Close() }

// Sync reads all that was written before the call, waiting for open transactions to end.
func (j *Journal) Sync(ctx context.Context) error {
	_, end, err := j.cluster.Bounds(ctx, j.Partition)
	if err != nil {
		return err
	}
	return j.readTo(ctx, end)
}

// Arrived is signalled when Drain has something to do.
func (j *Journal) Arrived() <-chan struct{} { return j.reader.Ready() }

// Drain reads what has arrived, without waiting.
func (j *Journal) Drain() error {
	for {
		fetched, ok, err := j.reader.Take(j.Partition)
		if !ok || err != nil {
			return err
		}
		if err := j.apply(fetched); err != nil {
			return err
		}
	}
}

func (j *Journal) readTo(ctx context.Context, end int64) error {
	for j.next < end {
		if _, err := j.step(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (j *Journal) step(ctx context.Context) (stable int64, err error) {
	fetched, err := j.reader.Next(ctx, j.Partition)
	if err != nil {
		return 0, err
	}
	return fetched.End, j.apply(fetched)
}

func (j *Journal) apply(fetched kafka.Fetched) error {
	for _, record := range fetched.Records {
		key := string(record.Key)
		if !strings.HasPrefix(key, j.prefix) {
			continue
		}
		if err := j.checkFormat(record); err != nil {
			return err
		}
		if record.Value == nil {
			delete(j.Values, key)
		} else {
			j.Values[key] = record.Value
		}
	}
	j.next = fetched.Next
	return nil
}

// checkFormat lets a record without the header pass, as Kafka's own tools write them.
func (j *Journal) checkFormat(record kafka.Record) error {
	for _, header := range record.Headers {
		if string(header.Key) == formatHeader && string(header.Value) != format {
			return &fault.Error{
				Code: "connect.newer_format",
				Msg: fmt.Sprintf("offset %d of topic %s has format %q, and this version reads only format %s",
					record.Offset, j.Partition.Topic, header.Value, format),
				Remedy: "run the version of lifeboat that wrote it, or a later one",
			}
		}
	}
	return nil
}

// Unreadable is the error for a stored value that cannot be decoded.
func (j *Journal) Unreadable(key string, cause error) error {
	return &fault.Error{
		Code: "connect.bad_record", Msg: fmt.Sprintf("cannot read the value of key %s in topic %s", key, j.Partition.Topic), Err: cause,
		Remedy: "write a valid value or a tombstone for that key",
	}
}
