package kafka

import (
	"context"

	"github.com/IBM/sarama"
)

// Append writes small records outside any transaction, so it needs no right but
// Write on the topic. A retry may repeat some of them.
func (c *Cluster) Append(ctx context.Context, batch Batch) error {
	for records := batch.Records; len(records) > 0; {
		count, size := fit(records, batchBytes)
		wire := &sarama.RecordBatch{Version: 2, PartitionLeaderEpoch: -1, ProducerID: -1, ProducerEpoch: -1, FirstSequence: -1}
		load := &parcel{Partition: batch.Partition, batch: wire, records: records[:count], size: size}
		err := retry(ctx, func() error {
			err := c.appendOnce(ctx, load)
			if err != nil {
				c.forgetLeader(batch.Partition)
			}
			return err
		})
		if err != nil {
			return batch.wrap("write to", err)
		}
		records = records[count:]
	}
	return nil
}

func (c *Cluster) appendOnce(ctx context.Context, load *parcel) error {
	addr, err := c.leader(ctx, load.Partition)
	if err != nil {
		return err
	}
	request := &sarama.ProduceRequest{Version: 8, RequiredAcks: sarama.WaitForAll, Timeout: int32(brokerTimeout.Milliseconds())}
	request.AddBatch(load.Topic, load.Index, load.encoded())
	reply, err := ask(ctx, c, addr, (*sarama.Broker).Produce, request)
	if err != nil {
		return err
	}
	noteAnswers([]*parcel{load}, reply)
	return load.err
}
