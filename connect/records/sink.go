package records

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/lifeboat-dr/lifeboat/connect"
	"github.com/lifeboat-dr/lifeboat/connect/config"
	"github.com/lifeboat-dr/lifeboat/connect/data"
	"github.com/lifeboat-dr/lifeboat/internal/kafka"
)

// SinkTask writes to another system. Calls never overlap.
type SinkTask interface {
	// Put returns nil only once the batch is durable. After an error or a crash
	// the batch is delivered again. A partition's records come in order.
	Put(ctx context.Context, batch []data.Record) error
	Close()
}

// Reject gives up on a record of the batch that is being Put, on Put's
// goroutine. Nil means that the record is skipped, or goes to the dead letter
// queue. Otherwise errors.tolerance forbids that, and Put must return the error.
type Reject func(record data.Record, cause error) error

// Sink is a connector that gives its tasks each committed record at least once.
type Sink struct {
	// Name, Keys and Check are those of connect.Class.
	Name  string
	Keys  []config.Definition
	Check func(config.Values) error
	// Open starts a task, at first and after each error.
	Open func(context.Context, *connect.Task, Reject) (SinkTask, error)
}

var maxBatch = config.Int("consumer.override.max.poll.records").Default(500).Min(1).Max(1 << 20).Doc("The most records in one batch.")

// Class implements connect.Connector.
func (s Sink) Class() connect.Class {
	keys := []config.Definition{topicNames, topicsRegex, letterTopic, letterReplicas, letterHeaders, groupID, offsetReset, maxBatch}
	class := connect.Class{Name: s.Name, Type: connect.Sink, Role: connect.RoleSink, Keys: slices.Concat(s.Keys, keys), Group: groupOf}
	return extend(class, checkTopics, s.Check)
}

// TaskCount implements connect.Connector.
func (Sink) TaskCount(values config.Values) int { return int(connect.TasksMax.Get(values)) }

// Run implements connect.Connector.
func (s Sink) Run(ctx context.Context, task *connect.Task) error {
	pipe, err := pipelineFor(task)
	if err != nil {
		return err
	}
	writer, err := task.Claim(ctx)
	if err != nil {
		return err
	}
	defer writer.Close()
	run := &sinkRun{pipeline: pipe, input: &subscription{task: task, writer: writer}, raw: map[data.Origin]kafka.Record{}}
	defer run.input.close()
	if run.letters, err = openLetters(ctx, task, writer); err != nil {
		return err
	}
	if run.sink, err = s.Open(ctx, task, run.reject); err != nil {
		return err
	}
	defer run.sink.Close()
	for {
		if err := run.step(ctx); err != nil {
			return err
		}
		task.Report(run.progress)
		task.Healthy()
	}
}

type sinkRun struct {
	*pipeline
	input   *subscription
	letters *deadLetters
	sink    SinkTask
	// raw holds the records of the current poll as they were read.
	raw      map[data.Origin]kafka.Record
	progress progress
}

// step commits offsets last, when the sink and the dead letter queue hold every record before them.
func (r *sinkRun) step(ctx context.Context) error {
	fetched, err := r.input.poll(ctx, time.Second)
	if err != nil {
		return err
	}
	clear(r.raw)
	var batch []data.Record
	for _, f := range fetched {
		if len(f.Records) > 0 {
			r.task.Uses(f.Topic)
		}
		for _, raw := range f.Records {
			if batch, err = r.add(ctx, batch, data.Origin{Topic: f.Topic, Partition: f.Index, Offset: raw.Offset}, raw); err != nil {
				return err
			}
		}
	}
	for chunk := range slices.Chunk(batch, int(maxBatch.Get(r.task.Config))) {
		if err := r.sink.Put(ctx, chunk); err != nil {
			return err
		}
		r.progress.Records += int64(len(chunk))
	}
	if err := r.letters.flush(ctx); err != nil {
		return err
	}
	return r.input.commit(ctx, fetched)
}

func (r *sinkRun) add(ctx context.Context, batch []data.Record, at data.Origin, raw kafka.Record) ([]data.Record, error) {
	r.raw[at] = raw
	var record data.Record
	failure, err := r.attempt(ctx, func() (failure *stageError) {
		record, failure = r.decode(ctx, at, raw)
		return failure
	})
	if err != nil {
		return nil, err
	}
	keep := false
	if failure == nil {
		keep, failure = r.transform(&record)
	}
	if failure != nil {
		return batch, r.skip(at, failure)
	}
	if keep {
		batch = append(batch, record)
	}
	return batch, nil
}

func (r *sinkRun) reject(record data.Record, cause error) error {
	if record.Origin != nil {
		if _, current := r.raw[*record.Origin]; current {
			return r.skip(*record.Origin, &stageError{"TASK_PUT", connect.ClassName.Get(r.task.Config), cause})
		}
	}
	return errors.New("the sink rejected a record that is not of the current batch")
}

func (r *sinkRun) skip(at data.Origin, failure *stageError) error {
	where := fmt.Sprintf("the record at offset %d of partition %d of topic %s", at.Offset, at.Partition, at.Topic)
	if err := r.tolerate(failure, where); err != nil {
		return err
	}
	r.progress.Skipped++
	r.letters.add(at, r.raw[at], failure)
	return nil
}
