package stacktest

import (
	"fmt"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/lifeboat-dr/lifeboat/test/compare"
	"github.com/lifeboat-dr/lifeboat/test/servers"
	"github.com/lifeboat-dr/lifeboat/test/stack"
)

// Options asks for more than the shared servers give.
type Options struct {
	// OwnMongo, if set, starts a replica set at each site for this test alone.
	// The chain then covers the whole deployment.
	OwnMongo *servers.MongoOptions
	// DRMongo, if set beside OwnMongo, replaces it at DR.
	DRMongo *servers.MongoOptions
	// OwnKafka, if set, also starts its own Kafka clusters. It implies OwnMongo.
	OwnKafka *servers.KafkaOptions
	// DRKafka, if set beside OwnKafka, replaces it at DR.
	DRKafka *servers.KafkaOptions
	// APIArgs are added to the command line of both APIs.
	APIArgs []string
	// Args are added to the command line of the process of that name.
	Args map[string][]string
}

// Pipeline is lifeboat's processes with a group id, a topic and databases that no other test uses.
type Pipeline struct {
	*stack.Stack
	// Chain is not created yet, so that a test can first add data or change its Config.
	Chain stack.Chain
	// Compare covers what Chain covers at first.
	Compare compare.Options

	t  testing.TB
	id string
}

var pipelines atomic.Int32

// New starts the processes. They end with the test, and show their logs if it failed.
func New(t testing.TB, options Options) *Pipeline {
	t.Helper()
	require.NotEmpty(t, home, "TestMain must call stacktest.Main")
	binary, err := builtBinary()
	require.NoError(t, err)
	p := &Pipeline{t: t, id: fmt.Sprint("t", pipelines.Add(1)), Compare: compare.Options{TTL: compare.TTLParked}}
	dir := filepath.Join(home, p.id)
	on, own := serversFor(t, dir, options)
	p.Stack, err = stack.Start(t.Context(), dir, on, stack.Options{
		Binary: binary, Args: options.Args, APIArgs: append([]string{"--group-id", p.id}, options.APIArgs...),
	})
	require.NoError(t, err)
	t.Cleanup(func() {
		p.Stop()
		if t.Failed() {
			for _, process := range p.Processes {
				t.Log(process.LogTail(25))
			}
		}
	})
	p.Chain = p.Stack.Chain("-" + p.id)
	if !own {
		p.Chain.Source.Config["namespaces.include"] = p.Database("*")
		p.Compare.Include = func(database, _ string) bool { return strings.HasPrefix(database, p.Database("")) }
	}
	return p
}

func serversFor(t testing.TB, dir string, options Options) (on *stack.Servers, own bool) {
	t.Helper()
	wanted := stack.ServerOptions{DRMongo: options.DRMongo, DRKafka: options.DRKafka}
	if options.OwnKafka != nil {
		wanted.Kafka = *options.OwnKafka
	} else {
		shared, err := sharedServers()
		require.NoError(t, err)
		if options.OwnMongo == nil {
			return shared, false
		}
		wanted.KafkaOf = shared
	}
	if options.OwnMongo != nil {
		wanted.Mongo = *options.OwnMongo
	}
	on, err := stack.StartServers(t.Context(), dir, wanted)
	require.NoError(t, err)
	t.Cleanup(on.Stop)
	return on, true
}

// Database turns a name into that of a database which this pipeline, and no other, replicates.
func (p *Pipeline) Database(name string) string { return p.id + "_" + name }

// Create creates the connectors, and does not wait for them.
func (p *Pipeline) Create() {
	p.t.Helper()
	require.NoError(p.t, p.Chain.Create(p.t.Context()))
}

// RequireEqual waits until DR is byte-equal to PROD, and fails the test if there is nothing to compare.
func (p *Pipeline) RequireEqual() {
	p.t.Helper()
	summary, err := p.AwaitEqual(p.t.Context(), p.Chain, p.Compare)
	require.NoError(p.t, err)
	require.NotZero(p.t, summary.Collections)
}

// RequireFault waits until the connector has failed, demands the code, a cause and a remedy, and returns the trace.
func (p *Pipeline) RequireFault(connector *stack.Connector, code string) string {
	p.t.Helper()
	trace, err := connector.Await(p.t.Context(), stack.Failed)
	require.NoError(p.t, err)
	require.Regexp(p.t, `(?s)\b`+code+`: \S.*Remedy: \S`, trace)
	return trace
}
