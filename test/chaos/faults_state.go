package chaos

import (
	"context"
	"errors"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/IBM/sarama"

	"github.com/lifeboat-dr/lifeboat/test/servers"
	"github.com/lifeboat-dr/lifeboat/test/stack"
)

var stateTopics = []string{"-configs", "-offsets", "-status", "-schemas"}

func stateFaults() (faults []fault) {
	for _, suffix := range stateTopics {
		kind := fault{name: "records: a cut-off value in the topic" + strings.Replace(suffix, "-", " of ", 1), cost: damaging, stops: append([]string{"connect.bad_offset", "source.offset_unreadable"}, breaks...)}
		faults = append(faults, onBothSides("Kafka", kind, func(ctx context.Context, t *trial, s side, dice *rand.Rand) error {
			return t.cutState(ctx, s, t.id+suffix, dice)
		})...)
	}
	return faults
}

// cutState damages one of lifeboat's own values while the site is down, so that
// it is read. If that is refused by name, it writes the value back as the remedy says.
func (t *trial) cutState(ctx context.Context, s side, topic string, dice *rand.Rand) error {
	var workers servers.Group
	for _, w := range t.workers {
		if strings.HasPrefix(w.Name, stack.Source) == (s == prod) {
			workers = append(workers, w.Process)
		}
	}
	append(servers.Group{t.api(s)}, workers...).Kill()
	var stored map[string][]byte
	err := t.withKafka(ctx, s, func(client sarama.Client, _ sarama.ClusterAdmin) (err error) {
		stored, err = latestValues(client, topic)
		return err
	})
	if err != nil {
		return err
	}
	key := pick(dice, slices.Sorted(maps.Keys(stored))...)
	write := func(value []byte) error {
		return t.withKafka(ctx, s, func(client sarama.Client, _ sarama.ClusterAdmin) error {
			return produce(client, topic, 0, []byte(key), value)
		})
	}
	if err := errors.Join(write(stored[key][:len(stored[key])/2]), workers.Start(ctx)); err != nil {
		return err
	}
	t.logf("  cut off %s", key)
	refusal := t.api(s).Start(ctx)
	if refusal == nil {
		// An API answers before it has read all that it needs to lead.
		_, _ = t.owner(ctx, strings.Split(workers[0].Name, "-")[0], nil)
		if refusal = errors.New(t.api(s).LogTail(3)); t.api(s).Running() {
			refusal = t.resume(ctx)
		}
	}
	stop, stopped := errors.AsType[*stoppedError](refusal)
	switch {
	case refusal == nil, stopped && stop.code != "connect.bad_record":
		return nil
	case !strings.Contains(refusal.Error(), ".bad_record") || !strings.Contains(refusal.Error(), "write a valid value"):
		return violation("loud", "no remedy for the value of %s in %s: %w", key, topic, refusal)
	}
	if err := write(stored[key]); err != nil {
		return err
	}
	t.tally.remedy("bad_record", "a valid value")
	if stopped {
		return stack.Await(ctx, func() error { return stop.connector.Restart(ctx) })
	}
	if err := t.api(s).Start(ctx); err != nil {
		return violation("loud", "a valid value for %s in %s does not help: %w", key, topic, err)
	}
	return nil
}

// latestValues reads a compacted topic, and leaves out what litter wrote.
func latestValues(client sarama.Client, topic string) (map[string][]byte, error) {
	values := map[string][]byte{}
	err := readCommitted(client, topic, 0, 2*time.Second, func(record *sarama.ConsumerMessage) bool {
		if values[string(record.Key)] = record.Value; record.Value == nil || slices.Contains(foreignKeys, string(record.Key)) {
			delete(values, string(record.Key))
		}
		return true
	})
	if err == nil && len(values) == 0 {
		err = errors.New("nothing has come from " + topic)
	}
	return values, err
}
