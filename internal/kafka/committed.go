package kafka

import (
	"cmp"
	"context"
	"fmt"

	"github.com/IBM/sarama"
)

// Committed gives all offsets of one consumer group.
func (c *Cluster) Committed(ctx context.Context, group string) (offsets map[Partition]int64, err error) {
	positions, err := c.GroupPositions(ctx, group)
	offsets = map[Partition]int64{}
	for _, at := range positions {
		offsets[at.Partition] = at.Offset
	}
	return offsets, err
}

// GroupPositions is Committed with each offset's metadata.
func (c *Cluster) GroupPositions(ctx context.Context, group string) (positions []Position, err error) {
	err = c.askGroup(ctx, group, func(addr string) (err error) {
		positions, err = c.committedAt(ctx, addr, group)
		return err
	})
	return positions, err
}

func (c *Cluster) committedAt(ctx context.Context, addr, group string) (positions []Position, err error) {
	// A request that names no partition asks for all.
	reply, err := ask(ctx, c, addr, (*sarama.Broker).FetchOffset, &sarama.OffsetFetchRequest{Version: 5, ConsumerGroup: group})
	if err != nil {
		return nil, err
	}
	err = check(reply.Err)
	for topic, blocks := range reply.Blocks {
		for index, block := range blocks {
			if err = cmp.Or(err, check(block.Err)); block.Offset >= 0 {
				positions = append(positions, Position{Partition: Partition{topic, index}, Offset: block.Offset, Metadata: block.Metadata})
			}
		}
	}
	return positions, err
}

// DeleteGroupOffsets makes a consumer group without members forget partitions.
func (c *Cluster) DeleteGroupOffsets(ctx context.Context, group string, partitions []Partition) error {
	request := &sarama.DeleteOffsetsRequest{Group: group}
	for _, p := range partitions {
		request.AddPartition(p.Topic, p.Index)
	}
	return c.askGroup(ctx, group, func(addr string) error {
		reply, err := ask(ctx, c, addr, (*sarama.Broker).DeleteOffsets, request)
		if err != nil || reply.ErrorCode == sarama.ErrGroupIDNotFound {
			return err
		}
		err = check(reply.ErrorCode)
		for _, p := range partitions {
			err = cmp.Or(err, check(reply.Errors[p.Topic][p.Index]))
		}
		return err
	})
}

func (c *Cluster) askGroup(ctx context.Context, group string, request func(addr string) error) error {
	err := retry(ctx, func() error {
		addr, err := c.coordinator(ctx, sarama.CoordinatorGroup, group)
		if err != nil {
			return err
		}
		return request(addr)
	})
	if err != nil {
		return fmt.Errorf("offsets of group %s: %w", group, err)
	}
	return nil
}
