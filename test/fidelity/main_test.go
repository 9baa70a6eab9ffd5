// Package fidelity aims at the edges that a random history would not reach: the
// largest sizes, each step of a crash, and what the first copy promises.
package fidelity

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"

	"github.com/lifeboat-dr/lifeboat/internal/mongodb"
	"github.com/lifeboat-dr/lifeboat/sink"
	"github.com/lifeboat-dr/lifeboat/source"
	"github.com/lifeboat-dr/lifeboat/test/stack/stacktest"
)

func TestMain(m *testing.M) { stacktest.Main(m) }

// rig is a pipeline and one of its databases at each site.
type rig struct {
	*stacktest.Pipeline
	t        *testing.T
	prod, dr *mongo.Database
}

func newRig(t *testing.T, options stacktest.Options) *rig {
	t.Helper()
	p := stacktest.New(t, options)
	return &rig{p, t, p.Prod.Client.Database(p.Database("app")), p.DR.Client.Database(p.Database("app"))}
}

// run sends commands that are written as Extended JSON.
func (r *rig) run(on *mongo.Database, commands ...string) {
	r.t.Helper()
	for _, text := range commands {
		var command bson.Raw
		require.NoError(r.t, bson.UnmarshalExtJSON([]byte(text), false, &command), text)
		require.NoError(r.t, on.RunCommand(r.t.Context(), command).Err(), text)
	}
}

func admin(beside *mongo.Database) *mongo.Database { return beside.Client().Database("admin") }

// noise does not compress.
func noise(size int) []byte {
	data := make([]byte, size)
	rand.Read(data)
	return data
}

// fill inserts documents of about a size into a collection on PROD, with _ids from zero.
func (r *rig) fill(name string, count, size int) {
	r.t.Helper()
	require.NoError(r.t, insertNumbered(r.t.Context(), r.prod.Collection(name), count, size))
}

func (r *rig) count(on *mongo.Database, name string) int64 {
	r.t.Helper()
	count, err := on.Collection(name).CountDocuments(r.t.Context(), bson.D{})
	require.NoError(r.t, err)
	return count
}

// await waits for a condition, unless a connector fails first.
func (r *rig) await(what string, holds func() bool) {
	r.t.Helper()
	require.NoError(r.t, r.Chain.Await(r.t.Context(), func() error {
		if !holds() {
			return errors.New("still waiting until " + what)
		}
		return nil
	}))
}

// awaitSource waits until the source reports progress that fits.
func (r *rig) awaitSource(what string, fits func(source.Progress) bool) (progress source.Progress) {
	r.t.Helper()
	r.await(what, func() bool {
		progress = source.Progress{}
		return r.Chain.Source.Progress(r.t.Context(), &progress) == nil && fits(progress)
	})
	return progress
}

// reviveSource gives a failed source its changed configuration.
func (r *rig) reviveSource() {
	r.t.Helper()
	require.NoError(r.t, r.Chain.Source.Put(r.t.Context()))
	require.Eventually(r.t, func() bool { return r.Chain.Failure(r.t.Context()) == nil }, time.Minute, 50*time.Millisecond)
}

// now is the cluster time of PROD's last write.
func (r *rig) now() mongodb.Time {
	r.t.Helper()
	hello, err := (&mongodb.Client{Client: r.Prod.Client}).Hello(r.t.Context())
	require.NoError(r.t, err)
	return hello.Latest()
}

// awaitCaptured waits until the stream holds all of PROD.
func (r *rig) awaitCaptured() {
	r.t.Helper()
	now := r.now()
	r.awaitSource("the source has caught up", func(p source.Progress) bool { return p.Copy == nil && p.Position.Time >= now })
}

// awaitApplied waits until DR holds all of PROD, at less cost than comparing again and again.
// It goes on for as long as the sink keeps writing.
func (r *rig) awaitApplied() {
	r.t.Helper()
	now := r.now()
	for applied := false; !applied; {
		before := r.writes()
		r.await(fmt.Sprint("DR has reached ", now), func() bool {
			checkpoint := r.checkpoint()
			applied = checkpoint.Mark.Position.Time >= now && checkpoint.Mark.Copy == nil
			return applied || r.writes() > before+stride
		})
	}
}

// stride is how many writes show that a sink is at work.
const stride = 50_000

func (r *rig) writes() int64 {
	var progress sink.Progress
	_ = r.Chain.Sink.Progress(r.t.Context(), &progress) // A sink that has not reported has written nothing.
	return progress.Writes
}

func (r *rig) checkpoint() sink.Checkpoint {
	r.t.Helper()
	checkpoint, err := sink.NewStandby(&mongodb.Client{Client: r.DR.Client}, r.Chain.Topic).Checkpoint(r.t.Context())
	require.NoError(r.t, err)
	return checkpoint
}

func insertNumbered(ctx context.Context, into *mongo.Collection, count, size int) error {
	const batch = 5000
	for from := 0; from < count; from += batch {
		var documents []bson.D
		for id := from; id < min(count, from+batch); id++ {
			documents = append(documents, bson.D{{Key: "_id", Value: id}, {Key: "n", Value: id}, {Key: "data", Value: noise(size)}})
		}
		if _, err := into.InsertMany(ctx, documents); err != nil {
			return err
		}
	}
	return nil
}
