package kafka

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/IBM/sarama"
)

const (
	oldest = sarama.OffsetOldest
	newest = sarama.OffsetNewest
)

// Bounds gives a partition's first offset and its high watermark.
func (c *Cluster) Bounds(ctx context.Context, p Partition) (start, end int64, err error) {
	if start, err = c.offset(ctx, p, oldest); err != nil {
		return 0, 0, err
	}
	end, err = c.offset(ctx, p, newest)
	return start, end, err
}

// OffsetAt finds the first record that is no older than a time.
func (c *Cluster) OffsetAt(ctx context.Context, p Partition, at time.Time) (offset int64, found bool, err error) {
	offset, err = c.offset(ctx, p, max(0, at.UnixMilli()))
	return offset, offset >= 0, err
}

func (c *Cluster) offset(ctx context.Context, p Partition, which int64) (offset int64, err error) {
	err = retry(ctx, func() error {
		if offset, err = c.askOffset(ctx, p, which); err != nil {
			c.forgetLeader(p)
		}
		return err
	})
	return offset, p.wrap("find the ends of", err)
}

func (c *Cluster) askOffset(ctx context.Context, p Partition, which int64) (int64, error) {
	addr, err := c.leader(ctx, p)
	if err != nil {
		return 0, err
	}
	request := &sarama.OffsetRequest{Version: 5}
	request.AddBlock(p.Topic, p.Index, which, 1)
	reply, err := ask(ctx, c, addr, (*sarama.Broker).GetAvailableOffsets, request)
	if err != nil {
		return 0, err
	}
	block := reply.GetBlock(p.Topic, p.Index)
	if block == nil {
		return 0, errNoAnswer
	}
	return block.Offset, check(block.Err)
}

// CommitGroupOffsets stores positions for a consumer group that has no
// members, where monitoring tools look for them.
func (c *Cluster) CommitGroupOffsets(ctx context.Context, group string, positions []Position) error {
	request := &sarama.OffsetCommitRequest{Version: 6, ConsumerGroup: group, ConsumerGroupGeneration: sarama.GroupGenerationUndefined}
	for _, p := range positions {
		request.AddBlockWithLeaderEpoch(p.Topic, p.Index, p.Offset, -1, 0, p.Metadata)
	}
	err := retry(ctx, func() error {
		addr, err := c.coordinator(ctx, sarama.CoordinatorGroup, group)
		if err != nil {
			return err
		}
		reply, err := ask(ctx, c, addr, (*sarama.Broker).CommitOffset, request)
		if err != nil {
			return err
		}
		for _, p := range positions {
			err = cmp.Or(err, check(reply.Errors[p.Topic][p.Index]))
		}
		return err
	})
	if err != nil {
		return fmt.Errorf("commit the offsets of group %s: %w", group, err)
	}
	return nil
}
