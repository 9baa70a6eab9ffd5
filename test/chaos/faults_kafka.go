package chaos

import (
	"context"
	"errors"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/IBM/sarama"

	"github.com/lifeboat-dr/lifeboat/test/proxy"
	"github.com/lifeboat-dr/lifeboat/test/servers"
	"github.com/lifeboat-dr/lifeboat/test/stack"
)

// breaks are the ways in which the mirror and the sink say that the stream has a hole.
var breaks = []string{
	"mirror.topic_recreated", "mirror.retention_passed", "mirror.topic_truncated", "sink.gap", "sink.fork", "sink.retention_passed",
}

// sided is a fault that either site can have.
type sided func(ctx context.Context, t *trial, s side, dice *rand.Rand) error

func onBothSides(server string, f fault, inject sided) (faults []fault) {
	for _, s := range []side{prod, dr} {
		f.target = server + " " + s.String()
		f.inject = func(ctx context.Context, t *trial, dice *rand.Rand) error { return inject(ctx, t, s, dice) }
		faults = append(faults, f)
	}
	return faults
}

func kafkaFaults() []fault {
	return slices.Concat(
		onBothSides("Kafka", fault{name: "Kafka: leaders and coordinator moved", three: true}, moveLeaders),
		onBothSides("Kafka", fault{name: "Kafka: partition added"}, addPartition),
		onBothSides("Kafka", fault{name: "Kafka: SIGKILL of a broker", cost: slow, three: true}, func(ctx context.Context, t *trial, s side, dice *rand.Rand) error {
			return crash(ctx, dice, pick(dice, t.rig.backend(s).Kafka.Brokers...))
		}),
		onBothSides("Kafka", fault{name: "Kafka: whole cluster killed and back", cost: slow}, func(ctx context.Context, t *trial, s side, dice *rand.Rand) error {
			return crash(ctx, dice, t.rig.backend(s).Kafka.Brokers...)
		}),
		[]fault{timeOut(toKafka, stack.Source), timeOut(toKafkaDR, stack.Mirror)},
		onBothSides("Kafka", fault{name: "Kafka: topic deleted and made again", cost: damaging, stops: breaks}, deleteTopic),
		onBothSides("Kafka", fault{name: "Kafka: unread records deleted", cost: damaging, stops: breaks}, deleteRecords),
		onBothSides("Kafka", fault{name: "Kafka: cluster restored from an older copy of its disks", cost: damaging, stops: breaks}, restoreKafka),
	)
}

// withKafka tries until the cluster, which other faults may have shaken, has done it.
func (t *trial) withKafka(ctx context.Context, s side, use func(sarama.Client, sarama.ClusterAdmin) error) error {
	return stack.Await(ctx, func() error { return t.rig.backend(s).WithKafka(use) })
}

func moveLeaders(ctx context.Context, t *trial, s side, _ *rand.Rand) error {
	return t.withKafka(ctx, s, func(_ sarama.Client, admin sarama.ClusterAdmin) error {
		topics, err := admin.DescribeTopics([]string{t.chain.Topic, t.id + "-offsets", "__transaction_state"})
		if err != nil {
			return err
		}
		moved := map[string][]int32{}
		for _, topic := range topics {
			orders := make([][]int32, len(topic.Partitions))
			for _, p := range topic.Partitions {
				next := slices.Index(p.Replicas, p.Leader) + 1
				orders[p.ID], moved[topic.Name] = slices.Concat(p.Replicas[next:], p.Replicas[:next]), append(moved[topic.Name], p.ID)
			}
			if err := admin.AlterPartitionReassignments(topic.Name, orders); err != nil {
				return err
			}
		}
		_, err = admin.ElectLeaders(sarama.PreferredElection, moved)
		return err
	})
}

func addPartition(ctx context.Context, t *trial, s side, _ *rand.Rand) error {
	return t.withKafka(ctx, s, func(client sarama.Client, admin sarama.ClusterAdmin) error {
		partitions, err := client.Partitions(t.chain.Topic)
		if err != nil {
			return err
		}
		return admin.CreatePartitions(t.chain.Topic, int32(len(partitions)+1), nil, false)
	})
}

// timeOut holds a commit back, and all else from its sender, until the broker has aborted the transaction.
func timeOut(l link, role string) fault {
	return fault{name: "Kafka: a transaction times out", cost: slow, target: l.name, inject: func(ctx context.Context, t *trial, _ *rand.Rand) error {
		commit := strayKafka(endTxnKey)()
		commit.Abandon = false
		defer t.harm(l, commit)()
		if err := awaitHit(ctx, commit); err != nil {
			return err
		}
		defer t.harm(l, &proxy.Harm{Hang: true})()
		if err := sleep(ctx, pastTimeouts); err != nil {
			return err
		}
		id := t.id + "-" + t.connector(role).Name + "-0"
		return t.withKafka(ctx, l.side, func(client sarama.Client, admin sarama.ClusterAdmin) error {
			client.Config().Version = sarama.V3_0_0_0
			described, err := admin.(sarama.TransactionClusterAdmin).DescribeTransactions([]string{id})
			if err == nil && !strings.HasSuffix(described[id].TransactionState, "Abort") {
				return errors.Join(errMissed, stack.ErrHopeless)
			}
			return err
		})
	}}
}

// unread runs harm while the topic holds records that its reader has not got.
func (t *trial) unread(ctx context.Context, s side, harm func() error) error {
	defer t.harm([...]link{wan, fromKafka}[s], &proxy.Harm{Cut: true})()
	if err := sleep(ctx, 1500*time.Millisecond); err != nil {
		return err
	}
	return harm()
}

// deleteTopic leaves it to the topic's writer to make it again.
func deleteTopic(ctx context.Context, t *trial, s side, _ *rand.Rand) error {
	return t.unread(ctx, s, func() error {
		return t.withKafka(ctx, s, func(_ sarama.Client, admin sarama.ClusterAdmin) error { return admin.DeleteTopic(t.chain.Topic) })
	})
}

func deleteRecords(ctx context.Context, t *trial, s side, _ *rand.Rand) error {
	return t.unread(ctx, s, func() error {
		return stack.Await(ctx, func() error { return t.rig.backend(s).ExpireTopic(t.chain.Topic) })
	})
}

func restoreKafka(ctx context.Context, t *trial, s side, _ *rand.Rand) (err error) {
	brokers := t.rig.backend(s).Kafka.Brokers
	each := func(do func(broker *servers.Process, disk string) error) {
		for _, broker := range brokers {
			err = errors.Join(err, do(broker, filepath.Join(broker.Dir, "data", broker.Name)))
		}
	}
	each(func(broker *servers.Process, _ string) error { return broker.Signal(syscall.SIGSTOP) })
	each(func(_ *servers.Process, disk string) error {
		_, err := servers.RunTool(ctx, "cp", "-R", disk, disk+".copy")
		return err
	})
	each(func(broker *servers.Process, _ string) error { return broker.Signal(syscall.SIGCONT) })
	// What DR gets from now on is what the cluster will have lost.
	if err != nil {
		return err
	}
	if err := t.resume(ctx); err != nil {
		return err
	}
	brokers.Kill()
	each(func(_ *servers.Process, disk string) error {
		return errors.Join(os.RemoveAll(disk), os.Rename(disk+".copy", disk))
	})
	return errors.Join(err, brokers.Start(ctx))
}
