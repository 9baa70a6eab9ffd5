// Package topology tests the chain on the deployments that people run: replica
// sets with elections, sharded clusters, passwords and TLS, and hosted servers.
package topology

import (
	"context"
	"flag"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"

	"github.com/lifeboat-dr/lifeboat/test/servers"
	"github.com/lifeboat-dr/lifeboat/test/stack"
	"github.com/lifeboat-dr/lifeboat/test/stack/stacktest"
)

var (
	version = flag.String("mongodb", "8.0", "the release of MongoDB")
	seed    = flag.Uint64("seed", 1, "seed of the workloads")
)

func TestMain(m *testing.M) { stacktest.Main(m) }

// pipeline runs on deployments of its own. On secured ones it has the documented roles and no others.
type pipeline struct {
	*stacktest.Pipeline
	t *testing.T
	// before8 says that either side is older than MongoDB 8.0.
	before8 bool
}

func newPipeline(t *testing.T, prod, dr servers.MongoOptions) pipeline {
	t.Helper()
	for _, options := range []*servers.MongoOptions{&prod, &dr} {
		if options.Version == "" {
			options.Version = *version
		}
	}
	p := pipeline{stacktest.New(t, stacktest.Options{OwnMongo: &prod, DRMongo: &dr}), t, min(prod.Version, dr.Version) < "8"}
	if prod.Secure {
		p.logIn(p.Chain.Source, p.Prod, "lifeboat-source", "readAnyDatabase", "clusterMonitor")
	}
	if dr.Secure {
		p.logIn(p.Chain.Sink, p.DR, "lifeboat-sink", "readWriteAnyDatabase", "dbAdminAnyDatabase")
	}
	return p
}

// in reports failures to a subtest.
func (p pipeline) in(name string, test func(p pipeline)) {
	if !p.t.Run(name, func(t *testing.T) { test(pipeline{p.Pipeline, t, p.before8}) }) {
		p.t.FailNow()
	}
}

func (p pipeline) logIn(connector *stack.Connector, site stack.Site, user string, roles ...string) {
	uri, err := site.Mongo.AddUser(p.t.Context(), user, roles...)
	p.must(err)
	connector.Config["connection.uri"] = uri
}

func (p pipeline) must(err error) {
	p.t.Helper()
	require.NoError(p.t, err)
}

func (p pipeline) run(site stack.Site, database string, command ...any) bson.Raw {
	p.t.Helper()
	reply, err := site.Client.Database(database).RunCommand(p.t.Context(), doc(command...)).Raw()
	p.must(err)
	return reply
}

func (p pipeline) requireEqual() {
	p.t.Helper()
	summary, err := p.AwaitEqual(p.t.Context(), p.Chain, p.Compare)
	p.must(err)
	require.NotZero(p.t, summary.Documents)
}

// awaitBarrier waits until DR has all that PROD has done, even if that changed no data.
func (p pipeline) awaitBarrier() {
	p.t.Helper()
	p.run(p.Prod, "barrier", "insert", "marks", "documents", bson.A{doc("_id", bson.NewObjectID())})
	p.requireEqual()
}

func (p pipeline) await(check func(ctx context.Context) error) {
	p.t.Helper()
	p.must(p.Chain.Await(p.t.Context(), func() error { return check(p.t.Context()) }))
}

// requireCaveats waits until the sink's progress gives up each of these.
func (p pipeline) requireCaveats(texts ...string) {
	p.t.Helper()
	p.await(func(ctx context.Context) error {
		var progress struct{ Source struct{ Caveats []string } }
		err := p.Chain.Sink.Progress(ctx, &progress)
		for _, text := range texts {
			if err == nil && !strings.Contains(strings.Join(progress.Source.Caveats, "\n"), text) {
				err = fmt.Errorf("no caveat has %q: %q", text, progress.Source.Caveats)
			}
		}
		return err
	})
}

// slowCopy makes the first copy last until hurryCopy, and returns once it is under way.
func (p pipeline) slowCopy(collection *mongo.Collection) {
	p.t.Helper()
	p.Chain.Source.Config["copy.max.bytes.per.second"] = "2000"
	p.Create()
	p.await(func(ctx context.Context) error { return p.onDR(collection).FindOne(ctx, doc()).Err() })
}

func (p pipeline) hurryCopy() {
	p.t.Helper()
	var progress struct{ Copy *struct{} }
	p.await(func(ctx context.Context) error { return p.Chain.Source.Progress(ctx, &progress) })
	require.NotNil(p.t, progress.Copy, "the copy ended too early to be disturbed")
	delete(p.Chain.Source.Config, "copy.max.bytes.per.second")
	p.must(p.Chain.Source.Put(p.t.Context()))
}

func (p pipeline) onDR(collection *mongo.Collection) *mongo.Collection {
	return p.DR.Client.Database(collection.Database().Name()).Collection(collection.Name())
}

// uuid changes when the sink makes a collection again.
func (p pipeline) uuid(collection *mongo.Collection) bson.Binary {
	p.t.Helper()
	specs, err := collection.Database().ListCollectionSpecifications(p.t.Context(), doc("name", collection.Name()))
	p.must(err)
	require.Len(p.t, specs, 1)
	return *specs[0].UUID
}

// doc builds a document from names and values in turn.
func doc(pairs ...any) bson.D {
	fields := bson.D{}
	for i := 0; i < len(pairs); i += 2 {
		fields = append(fields, bson.E{Key: pairs[i].(string), Value: pairs[i+1]})
	}
	return fields
}
