package records

import (
	"context"
	"fmt"
	"slices"

	"github.com/lifeboat-dr/lifeboat/connect"
	"github.com/lifeboat-dr/lifeboat/connect/config"
	"github.com/lifeboat-dr/lifeboat/connect/data"
	"github.com/lifeboat-dr/lifeboat/connect/plugin"
	"github.com/lifeboat-dr/lifeboat/internal/kafka"
)

// SourceTask reads from another system. Calls never overlap.
type SourceTask interface {
	// Poll waits for the next batch, or until ctx ends. It is called again only
	// once that batch is committed. When idle it should give an empty batch
	// now and then, which shows that the task is healthy.
	Poll(ctx context.Context) (Batch, error)
	Close()
}

// Batch is written in one Kafka transaction.
type Batch struct {
	Records []data.Record
	// Offsets are where to resume after the records.
	Offsets []connect.Offset
	// Skipped counts what the task itself was told to tolerate.
	Skipped int64
}

// Offsets gives a source's committed offsets. It is for use in Open and Poll.
type Offsets interface {
	Offset(partition, into any) (found bool, err error)
	Offsets() []connect.StoredOffset
}

// Source is a connector that writes each of its task's records to Kafka exactly once.
type Source struct {
	// Name, Keys and Check are those of connect.Class.
	Name  string
	Keys  []config.Definition
	Check func(config.Values) error
	// Tasks says how many tasks the work divides into, of which at most tasks.max run. Nil means one.
	Tasks func(config.Values) int
	// Open starts a task from the offsets, at first and after each error.
	Open func(context.Context, *connect.Task, Offsets) (SourceTask, error)
}

var sourceKeys = []config.Definition{
	creationGroups,
	plugin.Choice("exactly.once.support", "requested", "required").Default("requested").Doc("Either value gives exactly-once delivery."),
	plugin.Choice("transaction.boundary", "poll").Default("poll").Doc("Each batch is one transaction."),
}

// Class implements connect.Connector.
func (s Source) Class() connect.Class {
	class := connect.Class{
		Name: s.Name, Type: connect.Source, Role: connect.RoleSource,
		Keys: slices.Concat(s.Keys, sourceKeys), Families: []string{creationPrefix},
	}
	return extend(class, func(values config.Values) error {
		_, err := parseGroups(values)
		return err
	}, s.Check)
}

// TaskCount implements connect.Connector.
func (s Source) TaskCount(values config.Values) int {
	if s.Tasks == nil {
		return 1
	}
	return max(1, min(s.Tasks(values), int(connect.TasksMax.Get(values))))
}

// Run implements connect.Connector.
func (s Source) Run(ctx context.Context, task *connect.Task) error {
	pipe, err := pipelineFor(task)
	if err != nil {
		return err
	}
	groups, err := parseGroups(task.Config)
	if err != nil {
		return err
	}
	writer, err := task.Claim(ctx)
	if err != nil {
		return err
	}
	defer writer.Close()
	source, err := s.Open(ctx, task, writer)
	if err != nil {
		return err
	}
	defer source.Close()
	run := sourceRun{pipeline: pipe, writer: writer, router: &router{site: task.Site, groups: groups, known: map[string]knownTopic{}}}
	for ctx.Err() == nil {
		batch, err := source.Poll(ctx)
		if err != nil {
			return err
		}
		if err := run.commit(ctx, batch); err != nil {
			return err
		}
		task.Report(run.progress)
		task.Healthy()
	}
	return ctx.Err()
}

type sourceRun struct {
	*pipeline
	writer   *connect.Writer
	router   *router
	progress progress
}

func (r *sourceRun) commit(ctx context.Context, batch Batch) error {
	r.progress.Skipped += batch.Skipped
	byPartition := map[kafka.Partition][]kafka.Record{}
	for _, record := range batch.Records {
		if err := r.add(ctx, byPartition, record); err != nil {
			return err
		}
	}
	var batches []kafka.Batch
	for partition, records := range byPartition {
		batches = append(batches, kafka.Batch{Partition: partition, Records: records})
		r.progress.Records += int64(len(records))
	}
	if len(batches)+len(batch.Offsets) == 0 {
		return nil
	}
	r.router.turn++
	return r.writer.Commit(ctx, batches, batch.Offsets...)
}

func (r *sourceRun) add(ctx context.Context, to map[kafka.Partition][]kafka.Record, record data.Record) error {
	var raw kafka.Record
	keep, failure := r.transform(&record)
	if keep {
		var err error
		failure, err = r.attempt(ctx, func() (failure *stageError) {
			raw, failure = r.encode(ctx, record)
			return failure
		})
		if err != nil {
			return err
		}
	}
	if failure != nil {
		r.progress.Skipped++
		return r.tolerate(failure, fmt.Sprintf("a record for topic %s", record.Topic))
	}
	if !keep {
		return nil
	}
	partition, err := r.router.route(ctx, record, raw.Key)
	to[partition] = append(to[partition], raw)
	return err
}
