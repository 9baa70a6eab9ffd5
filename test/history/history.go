// Package history writes seeded random histories to a MongoDB deployment. They
// mix all that a user can do, with the oddest names and values that the server takes.
//
// A step does not work out whether the server will allow it: a refusal is part of
// a history too. Tally shows which kinds of step have succeeded.
package history

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
)

// Hidden starts some collections' names, for a filter to leave out.
const Hidden = "hidden"

// Options shapes a history.
type Options struct {
	Seed uint64
	// Databases are those that the history fills, changes and drops.
	Databases []string
	// EmptyTimestamps stores top-level Timestamp(0, 0), which only the latest patches of a release can.
	EmptyTimestamps bool
	// Before8 leaves out what the builds of older releases cannot stream or store.
	Before8 bool
	// Journal, if set, gets a line for each command and its outcome.
	Journal io.Writer
}

// History is one sequence of steps. It is not safe for concurrent use.
type History struct {
	// Tally counts, for every kind of step, those that the server accepted.
	Tally map[string]int

	*Dice
	options Options
	client  *mongo.Client
	catalog []collection
	// stale says that the catalog may have changed since it was listed.
	stale bool
}

type step struct {
	name   string
	weight int
	run    func(*History, context.Context) error
}

var steps = []step{
	{"insert", 50, (*History).insert},
	{"update", 70, (*History).update},
	{"updateMany", 8, (*History).updateMany},
	{"replace", 12, (*History).replace},
	{"delete", 10, (*History).delete},
	{"deleteMany", 3, (*History).deleteMany},
	{"respell _id", 8, (*History).respell},
	{"hand over a unique key", 10, (*History).handOver},
	{"transaction", 12, (*History).transaction},
	{"transaction that creates", 2, (*History).transactionThatCreates},
	{"measure", 12, (*History).measure},
	{"change measurements", 4, (*History).changeMeasurements},
	{"GridFS", 2, (*History).storeFile},
	{"system.js", 2, (*History).storeScript},
	{"$out", 2, (*History).out},
	{"$merge", 2, (*History).merge},
	{"create", 4, (*History).createPlain},
	{"create capped", 2, (*History).createCapped},
	{"create clustered", 2, (*History).createClustered},
	{"create time series", 2, (*History).createSeries},
	{"define view", 3, (*History).defineView},
	{"drop", 3, (*History).drop},
	{"dropDatabase", 1, (*History).dropDatabase},
	{"rename", 5, (*History).rename},
	{"convertToCapped", 1, (*History).convertToCapped},
	{"cloneCollectionAsCapped", 1, (*History).cloneAsCapped},
	{"collMod", 6, (*History).modify},
	{"createIndexes", 10, (*History).createIndexes},
	{"dropIndexes", 2, (*History).dropIndexes},
	{"collMod of an index", 5, (*History).modifyIndex},
}

// errNothingToDo is a step that found nothing to act on.
var errNothingToDo = errors.New("nothing to act on")

// New starts a history. The same seed on the same data takes the same steps.
func New(client *mongo.Client, options Options) *History {
	h := &History{Tally: map[string]int{}, Dice: NewDice(options.Seed), options: options, client: client, stale: true}
	h.tame = options.Before8
	for _, s := range steps {
		h.Tally[s.name] = 0
	}
	return h
}

// Run takes random steps.
func (h *History) Run(ctx context.Context, count int) error { return h.runAmong(ctx, steps, count) }

// RunDDL takes random steps of the kinds that change the catalog.
func (h *History) RunDDL(ctx context.Context, count int) error {
	return h.runAmong(ctx, steps[slices.IndexFunc(steps, func(s step) bool { return s.name == "create" }):], count)
}

func (h *History) runAmong(ctx context.Context, steps []step, count int) error {
	total := 0
	for _, s := range steps {
		total += s.weight
	}
	for range count {
		i, rest := 0, h.IntN(total)
		for ; rest >= steps[i].weight; i++ {
			rest -= steps[i].weight
		}
		if err := h.take(ctx, steps[i]); err != nil {
			return err
		}
	}
	return nil
}

// RunEveryKind repeats each kind of step that has not succeeded yet, until it does.
func (h *History) RunEveryKind(ctx context.Context) error {
	const mostTries = 200
	for _, s := range steps {
		for try := 0; h.Tally[s.name] == 0; try++ {
			if try == mostTries {
				return fmt.Errorf("the server accepts no step %q", s.name)
			}
			if err := errors.Join(h.take(ctx, s), h.Run(ctx, 1)); err != nil {
				return err
			}
		}
	}
	return nil
}

func (h *History) take(ctx context.Context, s step) error {
	if err := h.list(ctx); err != nil {
		return err
	}
	err := s.run(h, ctx)
	if err == nil {
		h.Tally[s.name]++
	}
	if _, refused := errors.AsType[mongo.ServerError](err); err == nil || errors.Is(err, errNothingToDo) || refused && !mongo.IsNetworkError(err) {
		return nil
	}
	return fmt.Errorf("%s: %w", s.name, err)
}

func (h *History) run(ctx context.Context, database string, command bson.D) error {
	err := h.client.Database(database).RunCommand(ctx, command).Err()
	if h.options.Journal != nil {
		text, _ := bson.MarshalExtJSON(command, true, false)
		fmt.Fprintf(h.options.Journal, "%s %.4000s => %.300v\n", database, strings.ReplaceAll(string(text), padding, "~"), err)
	}
	return err
}

// command runs a command whose first field names a collection.
func (h *History) command(ctx context.Context, verb string, c collection, fields ...any) error {
	return h.run(ctx, c.database, append(doc(verb, c.Name), doc(fields...)...))
}

// ddl is command for one that can change the catalog.
func (h *History) ddl(ctx context.Context, verb string, c collection, fields ...any) error {
	h.stale = true
	return h.command(ctx, verb, c, fields...)
}

// doc builds a document from names and values in turn.
func doc(pairs ...any) bson.D {
	fields := make(bson.D, 0, len(pairs)/2)
	for i := 0; i < len(pairs); i += 2 {
		fields = append(fields, bson.E{Key: pairs[i].(string), Value: pairs[i+1]})
	}
	return fields
}
