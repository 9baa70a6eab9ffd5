package kafka

import (
	"context"
	"fmt"
	"strconv"

	"github.com/IBM/sarama"
)

// Layout is how a topic lies on its brokers.
type Layout struct {
	Topic
	// Brokers counts the cluster's live brokers.
	Brokers int
	// Replicas and InSync are the least that any partition has.
	Replicas, InSync int
	// Leaderless counts the partitions that can be neither read nor written.
	Leaderless int
}

// Layout asks once, so that its error says why the cluster does not answer.
func (c *Cluster) Layout(ctx context.Context, name string) (Layout, error) {
	reply, err := c.metadata(ctx, name)
	if err != nil {
		return Layout{}, err
	}
	if len(reply.Topics) != 1 || len(reply.Topics[0].Partitions) == 0 {
		if len(reply.Topics) == 1 && reply.Topics[0].Err != sarama.ErrUnknownTopicOrPartition {
			return Layout{}, fmt.Errorf("topic %s: %w", name, reply.Topics[0].Err)
		}
		return Layout{}, fmt.Errorf("topic %s: %w", name, ErrUnknownTopic)
	}
	topic := reply.Topics[0]
	layout := Layout{Topic: topicOf(topic), Brokers: len(reply.Brokers), Replicas: len(topic.Partitions[0].Replicas)}
	layout.InSync = layout.Replicas
	for _, p := range topic.Partitions {
		layout.Replicas, layout.InSync = min(layout.Replicas, len(p.Replicas)), min(layout.InSync, len(p.Isr))
		if p.Leader < 0 {
			layout.Leaderless++
		}
	}
	return layout, nil
}

// Policy is the settings that decide whether a topic can lose records.
type Policy struct {
	Settings
	MinInSync       int
	UncleanElection bool
}

// Policy reads a topic's settings, with the broker's defaults filled in.
func (c *Cluster) Policy(ctx context.Context, topic string) (policy Policy, err error) {
	const minInSync, unclean = "min.insync.replicas", "unclean.leader.election.enable"
	entries, err := c.configs(ctx, topic, cleanupPolicy, retentionMillis, retentionBytes, minInSync, unclean)
	if err != nil {
		return policy, err
	}
	for _, entry := range entries {
		switch entry.Name {
		case minInSync:
			policy.MinInSync, _ = strconv.Atoi(entry.Value) // The broker took it as a number.
		case unclean:
			policy.UncleanElection = entry.Value == "true"
		}
	}
	policy.Settings, err = settingsOf(entries)
	return policy, err
}

// Sizes gives the bytes that each partition takes on its leader's disk.
func (c *Cluster) Sizes(ctx context.Context, topic Topic) ([]int64, error) {
	led := map[string][]int32{}
	for index := range topic.Partitions {
		addr, err := c.leader(ctx, Partition{topic.Name, index})
		if err != nil {
			return nil, err
		}
		led[addr] = append(led[addr], index)
	}
	sizes := make([]int64, topic.Partitions)
	for addr, indexes := range led {
		reply, err := ask(ctx, c, addr, (*sarama.Broker).DescribeLogDirs, &sarama.DescribeLogDirsRequest{
			Version: 1, DescribeTopics: []sarama.DescribeLogDirsRequestTopic{{Topic: topic.Name, PartitionIDs: indexes}},
		})
		if err != nil {
			return nil, err
		}
		for _, dir := range reply.LogDirs {
			for _, t := range dir.Topics {
				for _, p := range t.Partitions {
					if t.Topic == topic.Name && p.PartitionID < topic.Partitions {
						sizes[p.PartitionID] = max(sizes[p.PartitionID], p.Size)
					}
				}
			}
		}
	}
	return sizes, nil
}

// Last reads a partition's last committed records. It finds none in an empty
// partition, or behind a long run of aborted ones.
func (c *Cluster) Last(ctx context.Context, p Partition, start, end int64) ([]Record, error) {
	addr, err := c.leader(ctx, p)
	if err != nil {
		return nil, err
	}
	// A transaction ends in a marker, so its last record is two from the end.
	for back := int64(2); end > start && back < 1<<16; back *= 8 {
		at := Position{Partition: p, Offset: max(start, end-back)}
		request := newFetchRequest(0)
		request.AddBlock(p.Topic, p.Index, at.Offset, minFetchBytes, -1)
		reply, err := ask(ctx, c, addr, (*sarama.Broker).Fetch, request)
		if err != nil {
			return nil, p.wrap("read the end of", err)
		}
		got, err := c.open(ctx, at, reply)
		switch {
		case err != nil || len(got.Records) > 0:
			return got.Records, p.wrap("read the end of", err)
		case got.End < end:
			// A transaction is open, and what is committed ends before it.
			end = got.End
		case at.Offset == start:
			return nil, nil
		}
	}
	return nil, nil
}
