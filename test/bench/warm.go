package main

import (
	"bytes"
	"context"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/lifeboat-dr/lifeboat/internal/kafka"
	"github.com/lifeboat-dr/lifeboat/test/stack"
)

// warmBrokers has both JVMs compile their work for each request, as in a broker that has been up
// for a while. A backlog makes too few requests for that, so they would do it during every measure.
func (g *ground) warmBrokers(ctx context.Context) error {
	both, ctx := errgroup.WithContext(ctx)
	for _, site := range []stack.Backend{g.Prod, g.DR} {
		both.Go(func() error { return exercise(ctx, site.Kafka.Addresses, g.plan.warmFor) })
	}
	return both.Wait()
}

func exercise(ctx context.Context, brokers []string, length time.Duration) error {
	cluster, err := kafka.Connect(ctx, kafka.Config{Brokers: brokers})
	if err != nil {
		return err
	}
	defer cluster.Close()
	topic, err := cluster.EnsureTopic(ctx, kafka.TopicSpec{Name: "warm-up", Partitions: 6})
	if err != nil {
		return err
	}
	record := kafka.Record{Key: []byte("key"), Value: bytes.Repeat([]byte("warm"), 200)}
	var batches []kafka.Batch
	var positions []kafka.Position
	for index := range topic.Partitions {
		partition := kafka.Partition{Topic: topic.Name, Index: index}
		batches = append(batches, kafka.Batch{Partition: partition, Records: []kafka.Record{record, record, record}})
		positions = append(positions, kafka.Position{Partition: partition})
	}
	producer, err := cluster.NewProducer(ctx, topic.Name)
	if err != nil {
		return err
	}
	reader, err := cluster.NewReader(ctx, positions)
	if err != nil {
		return err
	}
	defer reader.Close()
	for began := time.Now(); err == nil && time.Since(began) < length; {
		if err = producer.Commit(ctx, batches); err == nil {
			_, err = reader.Poll(ctx, time.Second)
		}
	}
	return err
}
