package mirror

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/lifeboat-dr/lifeboat/connect"
	"github.com/lifeboat-dr/lifeboat/internal/kafka"
	"github.com/lifeboat-dr/lifeboat/internal/wait"
	"github.com/lifeboat-dr/lifeboat/schemas/registry"
)

const (
	surveyEvery = 2 * time.Second
	// tick is the longest time between two looks at the task's health.
	tick = time.Second
	// silent is how long the source may leave a fetch unanswered before the task
	// shows as stalled. An idle source answers every two seconds.
	silent = 5 * time.Second
)

// errReplan ends a session whose plan may no longer hold.
var errReplan = errors.New("the topics changed")

// mirror is one run of a task.
type mirror struct {
	task   *connect.Task
	source *kafka.Cluster
	flow   Flow
	writer *connect.Writer
	// carrier is nil if the flow leaves schemas alone.
	carrier *registry.Carrier

	shares map[kafka.Partition]*share
	saved  time.Time
	// answered is the source's latest answer, and judged the latest that health was set by.
	answered, judged time.Time
	records, bytes   int64
	// surveyed is all that a task without partitions hears of the source.
	surveyed atomic.Pointer[time.Time]
}

// session plans and then copies. It returns nil when a new plan is needed: the
// plan is the one place that tells a loss from a harmless change.
func (m *mirror) session(ctx context.Context) error {
	l, shares, err := m.plan(ctx)
	if err != nil {
		return err
	}
	m.answered = *m.surveyed.Load()
	// First positions are stored at once, so that retention cannot pass them unseen.
	if err := m.commit(ctx, nil, shares); err != nil {
		return err
	}
	// Only waiting is cut short by a change: a cancelled commit would kill the writer.
	current, outdate := context.WithCancelCause(ctx)
	var watcher sync.WaitGroup
	watcher.Go(func() { outdate(m.watch(current, l)) })
	err = m.copy(ctx, current, l, shares)
	outdate(nil)
	watcher.Wait()

	_, outOfRange := errors.AsType[*kafka.OutOfRangeError](err)
	_, changed := errors.AsType[*kafka.TopicChangedError](err)
	if outOfRange || changed || errors.Is(err, errReplan) {
		return nil
	}
	return err
}

// watch returns when the layout changes or cannot be read.
func (m *mirror) watch(ctx context.Context, planned layout) error {
	for {
		if err := wait.For(ctx, surveyEvery); err != nil {
			return err
		}
		now, err := m.survey(ctx)
		if err != nil {
			return err
		}
		if !now.equal(planned) {
			return errReplan
		}
	}
}

// copy commits whatever the reader has, as soon as it has any. The reader
// fetches on meanwhile, so transactions grow with the load by themselves.
func (m *mirror) copy(ctx, current context.Context, l layout, shares []*share) error {
	positions := make([]kafka.Position, len(shares))
	for i, s := range shares {
		positions[i] = kafka.Position{Partition: s.Partition, Offset: s.at.Offset, TopicID: s.at.SourceID}
	}
	reader, err := m.source.NewReader(ctx, positions)
	if err != nil {
		return fmt.Errorf("source cluster: %w", err)
	}
	defer reader.Close()
	for {
		if len(shares) > 0 {
			m.judge(l, reader.Answered())
		} else {
			m.judge(l, *m.surveyed.Load())
		}
		m.report(l, shares)
		results, err := reader.Poll(current, tick)
		switch {
		case current.Err() != nil:
			return context.Cause(current)
		case err != nil:
			return fmt.Errorf("source cluster: %w", err)
		case slices.ContainsFunc(results, func(f kafka.Fetched) bool { return f.Reconnected }):
			return errReplan
		}
		if err := m.write(ctx, results, shares); err != nil {
			return err
		}
	}
}

// transactionBytes is where a transaction stops taking results. It must end
// within its timeout even on a slow cluster, or the mirror would never advance.
const transactionBytes = 16 << 20

func (m *mirror) write(ctx context.Context, results []kafka.Fetched, shares []*share) error {
	for {
		count := 0
		for size := 0; count < len(results) && size < transactionBytes; count++ {
			for i := range results[count].Records {
				size += results[count].Records[i].Size()
			}
		}
		batches, err := m.advance(ctx, results[:count])
		// A position that only passed markers is not worth a transaction at once.
		if err == nil && (len(batches) > 0 || time.Since(m.saved) > tick) {
			err = m.commit(ctx, batches, shares)
		}
		if results = results[count:]; err != nil || len(results) == 0 {
			return err
		}
	}
}

// judge sets the task's health. Only a fresh answer from the source is healthy.
func (m *mirror) judge(l layout, answered time.Time) {
	fresh := answered.After(m.judged)
	if fresh {
		m.judged, m.answered = answered, answered
	}
	switch trouble := m.flow.Trouble(); {
	case len(l.missing) > 0:
		m.task.Stalled(fmt.Errorf("waiting for the source cluster to have a topic that matches %s", strings.Join(l.missing, ", ")))
	case fresh && trouble != nil:
		m.task.Stalled(trouble)
	case fresh:
		m.task.Healthy()
	case time.Since(m.answered) > silent:
		m.task.Stalled(fmt.Errorf("the source cluster has not answered since %s", m.answered.UTC().Format(time.RFC3339)))
	}
}

// advance moves the positions past the results, and gives the records to write
// once their schemas are at this site.
func (m *mirror) advance(ctx context.Context, results []kafka.Fetched) ([]kafka.Batch, error) {
	batches := make([]kafka.Batch, 0, len(results))
	for _, fetched := range results {
		s := m.shares[fetched.Partition]
		s.unsaved = s.unsaved || s.at.Offset != fetched.Next
		s.at.Offset = fetched.Next
		s.progress.SourceStart, s.progress.SourceEnd = fetched.Start, fetched.End
		if len(fetched.Records) == 0 {
			continue
		}
		if m.carrier != nil {
			if err := m.carrier.Carry(ctx, fetched.Topic, fetched.Records); err != nil {
				return nil, err
			}
		}
		last := &fetched.Records[len(fetched.Records)-1]
		s.at.LastOffset, s.at.LastSum, s.progress.LastRecordTime = last.Offset, checksum(last), last.Time
		// Results of one partition are neighbours, and compress better as one batch.
		if n := len(batches) - 1; n >= 0 && batches[n].Partition == fetched.Partition {
			batches[n].Records = append(batches[n].Records, fetched.Records...)
		} else {
			batches = append(batches, fetched.Batch)
		}
	}
	return batches, nil
}

// commit writes the records and the positions that moved in one transaction.
func (m *mirror) commit(ctx context.Context, batches []kafka.Batch, shares []*share) error {
	var offsets []connect.Offset
	for _, s := range shares {
		if s.unsaved {
			offsets = append(offsets, m.toStore(s))
			s.unsaved = false
		}
	}
	if len(offsets) == 0 {
		return nil
	}
	copies := slices.Clone(batches)
	for i := range copies {
		copies[i].Topic = m.flow.Rename(copies[i].Topic)
	}
	if err := m.writer.Commit(ctx, copies, offsets...); err != nil {
		return err
	}
	m.flow.Copied(batches, m.writer.Landed())
	m.saved = time.Now()
	for _, batch := range batches {
		m.records += int64(len(batch.Records))
		for i := range batch.Records {
			m.bytes += int64(batch.Records[i].Size())
		}
	}
	return nil
}
