package sink

import (
	"context"
	"slices"
	"sync"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/lifeboat-dr/lifeboat/internal/mongodb"
)

// concurrentBuilds is what the server runs at once by default.
const concurrentBuilds = 3

// builds runs index builds beside the stream. The catalog lists them until they
// end, so the next sink takes up those that a crash left.
type builds struct {
	ctx     context.Context //nolint:containedctx // Builds outlive the batch that starts them.
	cancel  context.CancelFunc
	client  *mongodb.Client
	slots   chan struct{}
	workers sync.WaitGroup
	running []*build
	// lenient lets a build fail: during a repair, the next verification finds that.
	lenient bool
}

type build struct {
	entry   *collection
	indexes []bson.Raw
	cancel  context.CancelFunc
	done    chan struct{}
	// err is set before done is closed.
	err error
}

func newBuilds(ctx context.Context, client *mongodb.Client) *builds {
	ctx, cancel := context.WithCancel(ctx)
	return &builds{ctx: ctx, cancel: cancel, client: client, slots: make(chan struct{}, concurrentBuilds)}
}

func (b *builds) close() {
	b.cancel()
	b.workers.Wait()
}

// start builds indexes of PROD's. The channel is closed when that has ended.
func (b *builds) start(entry *collection, indexes []bson.Raw) <-chan struct{} {
	if len(indexes) == 0 {
		return nil
	}
	database, command := entry.Target.Database(), append(entry.createIndexes(indexes), mongodb.Majority())
	ctx, cancel := context.WithCancel(b.ctx)
	job := &build{entry: entry, indexes: slices.Clone(indexes), cancel: cancel, done: make(chan struct{})}
	b.running = append(b.running, job)
	b.workers.Go(func() {
		defer close(job.done)
		defer cancel()
		select {
		case b.slots <- struct{}{}:
			_, job.err = b.client.Run(ctx, database, command)
			<-b.slots
		case <-ctx.Done():
			job.err = ctx.Err()
		}
	})
	return job.done
}

// collect takes the builds that have ended off the catalog.
func (b *builds) collect(catalog *catalog) error {
	var running []*build
	for _, job := range b.running {
		select {
		case <-job.done:
		default:
			running = append(running, job)
			continue
		}
		if job.err != nil && (!b.lenient || !mongodb.Refused(job.err)) {
			return explainDDL(job.entry.ID.Namespace, job.err)
		}
		for _, index := range job.indexes {
			job.entry.Building = withoutIndex(job.entry.Building, index)
		}
		catalog.touch(job.entry)
	}
	b.running = running
	return nil
}

// finish waits for a collection's builds, which other DDL on it must follow.
func (b *builds) finish(ctx context.Context, entry *collection, catalog *catalog) error {
	for _, job := range b.running {
		if job.entry != entry {
			continue
		}
		select {
		case <-job.done:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return b.collect(catalog)
}

// abandon forgets the builds of a collection that is about to be dropped, which ends them.
func (b *builds) abandon(entry *collection) {
	b.running = slices.DeleteFunc(b.running, func(job *build) bool {
		if job.entry == entry {
			job.cancel()
		}
		return job.entry == entry
	})
}
