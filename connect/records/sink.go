package records

import (
	"cmp"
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
	// the batch is delivered again. A partition's records come in order. The
	// slice is used again for the next batch.
	Put(ctx context.Context, batch []data.Record) error
	Close()
}

// Holder is a SinkTask that may stay unsure of a record after Put has returned.
type Holder interface {
	// Held is called after each poll, even an empty one. No offset is stored past the records that it gives.
	Held() ([]data.Origin, error)
}

// HaltError is an error of Put which adds that the records before At are durable, so that the task starts again from At.
type HaltError struct {
	At  data.Origin
	Err error
}

func (h *HaltError) Error() string { return h.Err.Error() }
func (h *HaltError) Unwrap() error { return h.Err }

// ToleratedError is a cause for Reject from a sink that has keys of its own for
// errors. The record is skipped whatever errors.tolerance says, and not logged.
type ToleratedError struct {
	Err error
	// Exception, if set, is the Java class that the dead letter's header names.
	Exception string
}

func (t *ToleratedError) Error() string { return t.Err.Error() }

// Reject gives up on a record of the batch that is being Put, on Put's
// goroutine. Nil means that the record is skipped, or goes to the dead letter
// queue. Otherwise errors.tolerance forbids that, and Put must return the error.
type Reject func(record data.Record, cause error) error

// Sink is a connector that gives its tasks each committed record at least once.
type Sink struct {
	// Name, Keys, Families and Check are those of connect.Class.
	Name     string
	Keys     []config.Definition
	Families []string
	Check    func(config.Values) error
	// Open starts a task, at first and after each error.
	Open func(context.Context, *connect.Task, Reject) (SinkTask, error)
}

var maxBatch = config.Int("consumer.override.max.poll.records").Default(500).Min(1).Max(1 << 20).Doc("The most records in one batch.")

// Class implements connect.Connector.
func (s Sink) Class() connect.Class {
	keys := []config.Definition{topicNames, topicsRegex, letterTopic, letterReplicas, letterHeaders, groupID, offsetReset, maxBatch}
	class := connect.Class{Name: s.Name, Type: connect.Sink, Role: connect.RoleSink, Keys: slices.Concat(s.Keys, keys), Families: s.Families, Group: groupOf}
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
	run := &sinkRun{pipeline: pipe, input: &subscription{task: task, writer: writer}}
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
	// fetched holds the records of the current poll as they were read.
	fetched  []kafka.Fetched
	batch    []data.Record
	progress progress
}

// step commits offsets last, when the sink and the dead letter queue hold every record before them.
func (r *sinkRun) step(ctx context.Context) (err error) {
	if r.fetched, err = r.input.poll(ctx, time.Second); err != nil {
		return err
	}
	err = r.deliver(ctx)
	if halt, halted := errors.AsType[*HaltError](err); halted {
		if i, _ := r.find(halt.At); i >= 0 {
			r.fetched[i].Next = halt.At.Offset
			return cmp.Or(r.settle(ctx, r.fetched[:i+1]), err)
		}
	}
	if err != nil {
		return err
	}
	return r.settle(ctx, r.fetched)
}

func (r *sinkRun) deliver(ctx context.Context) error {
	size := int(maxBatch.Get(r.task.Config))
	for _, f := range r.fetched {
		if len(f.Records) > 0 {
			r.task.Uses(f.Topic)
		}
		at := data.Origin{Topic: f.Topic, Partition: f.Index, TopicID: r.input.committed[f.Partition].TopicID}
		for _, raw := range f.Records {
			at.Offset, at.Appended = raw.Offset, raw.Appended
			err := r.add(ctx, at, raw)
			if err == nil && len(r.batch) == size {
				err = r.put(ctx)
			}
			if err != nil {
				return err
			}
		}
	}
	return r.put(ctx)
}

func (r *sinkRun) put(ctx context.Context) error {
	if len(r.batch) == 0 {
		return nil
	}
	err := r.sink.Put(ctx, r.batch)
	r.progress.Records += int64(len(r.batch))
	clear(r.batch)
	r.batch = r.batch[:0]
	return err
}

func (r *sinkRun) settle(ctx context.Context, taken []kafka.Fetched) (err error) {
	if err := r.letters.flush(ctx); err != nil {
		return err
	}
	var held []data.Origin
	if holder, holds := r.sink.(Holder); holds {
		if held, err = holder.Held(); err != nil {
			return err
		}
	}
	return r.input.commit(ctx, taken, held)
}

func (r *sinkRun) add(ctx context.Context, at data.Origin, raw kafka.Record) error {
	var record data.Record
	failure, err := r.attempt(ctx, func() (failure *stageError) {
		record, failure = r.decode(ctx, at, raw)
		return failure
	})
	if err != nil {
		return err
	}
	keep := false
	r.batch = append(r.batch, record)
	last := len(r.batch) - 1
	if failure == nil {
		keep, failure = r.transform(&r.batch[last])
	}
	if !keep {
		r.batch = r.batch[:last]
	}
	if failure != nil {
		return r.skip(at, raw, failure)
	}
	return nil
}

// find gives a record of the current poll and the index of its fetch, or -1.
func (r *sinkRun) find(at data.Origin) (int, kafka.Record) {
	for i, f := range r.fetched {
		if f.Partition != partitionOf(at) {
			continue
		}
		j, found := slices.BinarySearchFunc(f.Records, at.Offset, func(raw kafka.Record, offset int64) int { return cmp.Compare(raw.Offset, offset) })
		if found {
			return i, f.Records[j]
		}
	}
	return -1, kafka.Record{}
}

func (r *sinkRun) reject(record data.Record, cause error) error {
	if record.Origin != nil {
		if i, raw := r.find(*record.Origin); i >= 0 {
			return r.skip(*record.Origin, raw, &stageError{"TASK_PUT", connect.ClassName.Get(r.task.Config), cause})
		}
	}
	return errors.New("the sink rejected a record that is not of the current batch")
}

func (r *sinkRun) skip(at data.Origin, raw kafka.Record, failure *stageError) error {
	if _, decided := errors.AsType[*ToleratedError](failure); !decided {
		if err := r.tolerate(failure, Describe(at)); err != nil {
			return err
		}
	}
	r.progress.Skipped++
	r.letters.add(at, raw, failure)
	return nil
}

// Describe names a record in a message.
func Describe(at data.Origin) string {
	return fmt.Sprintf("the record at offset %d of partition %d of topic %s", at.Offset, at.Partition, at.Topic)
}
