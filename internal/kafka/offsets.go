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

// TopicBounds is Bounds for all of a topic's partitions, with two requests to each broker.
func (c *Cluster) TopicBounds(ctx context.Context, topic Topic) (starts, ends []int64, err error) {
	all := make([]Partition, topic.Partitions)
	for index := range topic.Partitions {
		all[index] = Partition{topic.Name, index}
	}
	if starts, err = c.offsets(ctx, all, oldest); err != nil {
		return nil, nil, err
	}
	ends, err = c.offsets(ctx, all, newest)
	return starts, ends, err
}

func (c *Cluster) offset(ctx context.Context, p Partition, which int64) (int64, error) {
	offsets, err := c.offsets(ctx, []Partition{p}, which)
	return offsets[0], err
}

func (c *Cluster) offsets(ctx context.Context, partitions []Partition, which int64) ([]int64, error) {
	offsets := make([]int64, len(partitions))
	var at Partition
	err := retry(ctx, func() (err error) {
		if at, err = c.askOffsets(ctx, partitions, which, offsets); err != nil {
			c.forgetLeader(at)
		}
		return err
	})
	return offsets, at.wrap("find the ends of", err)
}

// askOffsets fills in an offset for each partition, or names the one that fails.
func (c *Cluster) askOffsets(ctx context.Context, partitions []Partition, which int64, into []int64) (Partition, error) {
	led := map[string][]int{}
	for i, p := range partitions {
		addr, err := c.leader(ctx, p)
		if err != nil {
			return p, err
		}
		led[addr] = append(led[addr], i)
	}
	for addr, group := range led {
		request := &sarama.OffsetRequest{Version: 5}
		for _, i := range group {
			request.AddBlock(partitions[i].Topic, partitions[i].Index, which, 1)
		}
		reply, err := ask(ctx, c, addr, (*sarama.Broker).GetAvailableOffsets, request)
		if err != nil {
			return partitions[group[0]], err
		}
		for _, i := range group {
			block := reply.GetBlock(partitions[i].Topic, partitions[i].Index)
			if block == nil {
				return partitions[i], errNoAnswer
			}
			if err := check(block.Err); err != nil {
				return partitions[i], err
			}
			into[i] = block.Offset
		}
	}
	return Partition{}, nil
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
