package kafka

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/IBM/sarama"
)

// MirrorGroups starts the name of every consumer group in which a mirror
// publishes how far it has read.
const MirrorGroups = "lifeboat-mirror-"

// groups lists the consumer groups that start with prefix, each with its
// coordinator's address. Brokers leave out those that the client may not describe.
func (c *Cluster) groups(ctx context.Context, prefix string, topics ...string) (map[string]string, error) {
	cluster, err := c.metadata(ctx, topics...)
	if err != nil {
		return nil, err
	}
	groups := map[string]string{}
	for _, broker := range cluster.Brokers {
		reply, err := ask(ctx, c, broker.Addr(), (*sarama.Broker).ListGroups, &sarama.ListGroupsRequest{Version: 2})
		if err != nil {
			return nil, err
		}
		if err := check(reply.Err); err != nil {
			return nil, err
		}
		for name := range reply.Groups {
			if strings.HasPrefix(name, prefix) {
				groups[name] = broker.Addr()
			}
		}
	}
	return groups, nil
}

// Groups lists the names of the consumer groups.
func (c *Cluster) Groups(ctx context.Context) (names []string, err error) {
	err = retry(ctx, func() error {
		groups, err := c.groups(ctx, "")
		names = slices.Sorted(maps.Keys(groups))
		return err
	})
	return names, err
}

// GroupOffsets gives, by group and partition, the offsets in a topic of the
// consumer groups that start with prefix. Groups with none are left out.
func (c *Cluster) GroupOffsets(ctx context.Context, prefix, topic string) (offsets map[string]map[int32]int64, err error) {
	err = retry(ctx, func() error {
		offsets = map[string]map[int32]int64{}
		groups, err := c.groups(ctx, prefix, topic)
		for group, addr := range groups {
			committed, err := c.committedAt(ctx, addr, group)
			if err != nil {
				return err
			}
			for _, p := range committed {
				if p.Topic != topic {
					continue
				}
				if offsets[group] == nil {
					offsets[group] = map[int32]int64{}
				}
				offsets[group][p.Index] = p.Offset
			}
		}
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("read the offsets of the groups %s*: %w", prefix, err)
	}
	return offsets, nil
}
