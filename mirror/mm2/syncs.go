package mm2

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/lifeboat-dr/lifeboat/internal/kafka"
)

const (
	syncsEvery = time.Second
	// maxQueued bounds the syncs that wait to be written. Each partition's newest is kept beside them.
	maxQueued = 100_000
)

// syncWriter writes offset syncs for committed records. They trail the records,
// and losing some makes translation slower but no less exact.
type syncWriter struct {
	cluster       *kafka.Cluster
	topic         string
	replicas, lag int64

	// flushing keeps writes in order, and guards ready.
	flushing sync.Mutex
	ready    bool

	mu sync.Mutex
	// queuedUpTo is the source offset of each partition's last queued sync.
	queuedUpTo map[kafka.Partition]int64
	queue      []kafka.Record
	newest     map[kafka.Partition]pair
}

func newSyncWriter(l link) *syncWriter {
	w := &syncWriter{
		replicas: syncsReplicas.Get(l.Config), lag: offsetLag.Get(l.Config),
		queuedUpTo: map[kafka.Partition]int64{}, newest: map[kafka.Partition]pair{},
	}
	w.cluster, w.topic = l.syncsPlace()
	return w
}

// note is mirror.Flow's Copied.
func (w *syncWriter) note(batches []kafka.Batch, landed []kafka.Span) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, batch := range batches {
		for records := batch.Records; len(records) > 0; records, landed = records[landed[0].Count:], landed[1:] {
			w.noteSpan(batch.Partition, records[:landed[0].Count], landed[0].Offset)
		}
	}
}

func (w *syncWriter) noteSpan(p kafka.Partition, records []kafka.Record, down int64) {
	last, begun := w.queuedUpTo[p]
	var at pair
	for i := range records {
		at = pair{records[i].Offset, down + int64(i)}
		if (!begun || at.up < last || at.up-last >= w.lag) && len(w.queue) < maxQueued {
			w.queue = append(w.queue, syncRecord(p, at))
			last, begun = at.up, true
		}
	}
	if begun {
		w.queuedUpTo[p] = last
	}
	if begun && last == at.up {
		delete(w.newest, p)
	} else {
		w.newest[p] = at
	}
}

func (w *syncWriter) flush(ctx context.Context) (err error) {
	w.flushing.Lock()
	defer w.flushing.Unlock()
	if !w.ready {
		err = ensureLog(ctx, w.cluster, w.topic, w.replicas)
	}
	if err == nil {
		err = w.write(ctx)
	}
	if w.ready = err == nil; !w.ready {
		return fmt.Errorf("offset syncs are not written (%s says where they go): %w", syncsLocation.Name(), err)
	}
	return nil
}

func (w *syncWriter) write(ctx context.Context) error {
	w.mu.Lock()
	records := w.queue
	for p, at := range w.newest {
		records = append(records, syncRecord(p, at))
	}
	w.queue = nil
	clear(w.newest)
	w.mu.Unlock()
	err := w.cluster.Append(ctx, kafka.Batch{Topic: w.topic, Records: records})
	if err != nil {
		w.mu.Lock()
		defer w.mu.Unlock()
		records = append(records, w.queue...)
		w.queue = records[max(0, len(records)-maxQueued):]
	}
	return err
}

// flushAtEnd writes what is left when ctx ends.
func (w *syncWriter) flushAtEnd(ctx context.Context) {
	<-ctx.Done()
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), syncsEvery)
	defer cancel()
	_ = w.flush(ctx) // The next run's first record gives a new one.
}
