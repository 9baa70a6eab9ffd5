// Package chaos holds lifeboat to its promises under a seeded schedule of faults.
//
// A Rig is the servers. On it each seed gets a trial: processes of its own, a
// ledger whose every state is recorded, watchers that judge DR all the time, and
// rounds of faults that overlap. docs/reliability.md describes the checks.
package chaos

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/lifeboat-dr/lifeboat/test/proxy"
	"github.com/lifeboat-dr/lifeboat/test/servers"
	"github.com/lifeboat-dr/lifeboat/test/stack"
)

// oplogMB is small so that the oplog can be rolled over. Until then a retention keeps it.
const oplogMB = 8

// Rig is both sites' servers, each behind a proxy.
type Rig struct {
	dir string
	// three says whether the cluster of a name has three members, or one.
	three   func(cluster string) bool
	servers *stack.Servers
	// kafka and mongo have PROD's proxy, then DR's.
	kafka, mongo [2]proxy.Proxy
	trials       int
}

// side is PROD or DR.
type side int

const (
	prod side = iota
	dr
)

func (s side) String() string { return [...]string{"PROD", "DR"}[s] }

// StartRig starts the servers, with their files under dir. Of "Kafka PROD", "Kafka DR",
// "MongoDB PROD" and "MongoDB DR", those that three accepts get three members.
func StartRig(ctx context.Context, dir string, three func(cluster string) bool) (*Rig, error) {
	r := &Rig{dir: dir, three: three}
	members := func(server string, s side) int {
		if three(server + " " + s.String()) {
			return 3
		}
		return 1
	}
	kafka := func(s side) servers.KafkaOptions {
		return servers.KafkaOptions{Brokers: members("Kafka", s), Front: r.kafka[s].Front, Properties: map[string]string{
			// The cluster notices a dead broker and a dead producer sooner, which makes those faults cheaper.
			"broker.session.timeout.ms": "4000", "broker.heartbeat.interval.ms": "700",
			"transaction.abort.timed.out.transaction.cleanup.interval.ms": "1000",
			"log.index.size.max.bytes":                                    "262144",
			"auto.create.topics.enable":                                   "false",
		}}
	}
	mongo := func(s side) servers.MongoOptions {
		return servers.MongoOptions{Members: members("MongoDB", s), Front: r.mongo[s].Front, CacheGB: 0.25, OplogMB: oplogMB, Args: []string{"--oplogMinRetentionHours", "1"}}
	}
	var err error
	r.servers, err = stack.StartServers(ctx, filepath.Join(dir, "servers"), stack.ServerOptions{
		Kafka: kafka(prod), DRKafka: new(kafka(dr)), Mongo: mongo(prod), DRMongo: new(mongo(dr)),
	})
	return r, err
}

// Stop kills the servers.
func (r *Rig) Stop() {
	r.servers.Stop()
	for s := range r.kafka {
		r.kafka[s].Close()
		r.mongo[s].Close()
	}
}

func (r *Rig) backend(s side) stack.Backend {
	return [...]stack.Backend{r.servers.Prod, r.servers.DR}[s]
}

// Build builds lifeboat into dir, with flags for go build.
func Build(ctx context.Context, dir, name string, flags ...string) (string, error) {
	root, err := servers.ModuleRoot()
	if err != nil {
		return "", err
	}
	binary := filepath.Join(dir, name)
	args := append(append([]string{"build", "-C", root, "-o", binary}, flags...), "./cmd/lifeboat")
	_, err = servers.RunTool(ctx, "go", args...)
	return binary, err
}

// ErrViolation marks a broken promise, as against trouble of the suite's own.
var ErrViolation = errors.New("violation")

// errLate marks the violations that an overloaded machine can cause too.
var errLate = errors.New("too late")

func violation(promise, format string, args ...any) error {
	return fmt.Errorf("%w of %q: %w", ErrViolation, promise, fmt.Errorf(format, args...))
}

func sleep(ctx context.Context, length time.Duration) error {
	select {
	case <-time.After(length):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// every calls step until it fails or ctx ends. It rests longer after a slow step,
// to leave a busy machine to the pipeline.
func every(ctx context.Context, pause time.Duration, step func(context.Context) error) error {
	for took := time.Duration(0); sleep(ctx, pause+min(2*took, time.Second)) == nil; {
		began := time.Now()
		if err := step(ctx); err != nil {
			return err
		}
		took = time.Since(began)
	}
	return nil
}

// together runs all to their ends, and gives the first error.
func together(all ...func() error) error {
	var group errgroup.Group
	for _, run := range all {
		group.Go(run)
	}
	return group.Wait()
}

func pick[T any](dice *rand.Rand, from ...T) T { return from[dice.IntN(len(from))] }

// newDice gives dice for another goroutine.
func newDice(from *rand.Rand) *rand.Rand { return rand.New(rand.NewPCG(from.Uint64(), 0)) }
