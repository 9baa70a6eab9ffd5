package connect

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/lifeboat-dr/lifeboat/connect/internal/journal"
	"github.com/lifeboat-dr/lifeboat/internal/kafka"
)

// Writer writes records together with the offsets that they lead up to. Calls must not overlap.
type Writer struct {
	connector string
	uses      func(topic string)
	producer  *kafka.Producer
	topic     kafka.Partition
	offsets   map[string][]byte
}

// Offset decodes the committed offset of a source partition into a pointer.
func (w *Writer) Offset(partition, into any) (found bool, err error) {
	key, err := offsetKey(w.connector, partition)
	if err != nil {
		return false, err
	}
	value, found := w.offsets[key]
	if !found {
		return false, nil
	}
	if err := json.Unmarshal(value, into); err != nil {
		return false, &Error{
			Code: "connect.bad_offset", Msg: "cannot read the stored offset of " + key, Err: err,
			Remedy: "stop the connector, then alter or reset its offsets",
		}
	}
	return true, nil
}

// Offsets lists all of the connector's committed offsets.
func (w *Writer) Offsets() []StoredOffset { return listOffsets(w.connector, w.offsets) }

// Commit writes the batches and the offsets in one Kafka transaction. After an
// error the transaction may or may not have committed and the Writer is dead:
// return the error from Run, and the next Claim reads what is really stored.
func (w *Writer) Commit(ctx context.Context, batches []kafka.Batch, offsets ...Offset) error {
	for _, batch := range batches {
		if len(batch.Records) > 0 {
			w.uses(batch.Topic)
		}
	}
	records := make([]kafka.Record, len(offsets))
	for i, offset := range offsets {
		var err error
		if records[i], err = offset.record(w.connector); err != nil {
			return fmt.Errorf("encode offset: %w", err)
		}
	}
	if len(records) > 0 {
		batches = append(slices.Clip(batches), kafka.Batch{Partition: w.topic, Records: records})
	}
	if err := w.producer.Commit(ctx, batches); err != nil {
		return err
	}
	for _, record := range records {
		if record.Value == nil {
			delete(w.offsets, string(record.Key))
		} else {
			w.offsets[string(record.Key)] = record.Value
		}
	}
	return nil
}

// Landed says where the last Commit put its records: see kafka.Producer.Landed.
func (w *Writer) Landed() []kafka.Span { return w.producer.Landed() }

// Close ends the writer.
func (w *Writer) Close() { w.producer.Close() }

func (o Offset) record(connector string) (kafka.Record, error) {
	key, err := offsetKey(connector, o.Partition)
	if err != nil {
		return kafka.Record{}, err
	}
	value, err := json.Marshal(o.Value)
	if string(value) == "null" {
		value = nil
	}
	return journal.Record(key, value), err
}
