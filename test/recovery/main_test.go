// Package recovery tests verification, repair, failover and the way back as an
// operator uses them: by the commands and by the runbooks' scripts.
package recovery

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"

	"github.com/lifeboat-dr/lifeboat/mirror"
	"github.com/lifeboat-dr/lifeboat/recovery"
	"github.com/lifeboat-dr/lifeboat/test/compare"
	"github.com/lifeboat-dr/lifeboat/test/servers"
	"github.com/lifeboat-dr/lifeboat/test/stack"
	"github.com/lifeboat-dr/lifeboat/test/stack/stacktest"
	"github.com/lifeboat-dr/lifeboat/test/workload"
)

func TestMain(m *testing.M) { stacktest.Main(m) }

// The exit codes.
const (
	success      = 0
	failure      = 1
	unfavourable = 2
)

// ownMongo is for a test that blocks a whole deployment's writes.
var ownMongo = stacktest.Options{OwnMongo: &servers.MongoOptions{}}

// smallOplog rolls over quickly. The server keeps the oplog since its last checkpoint.
var smallOplog = stacktest.Options{OwnMongo: &servers.MongoOptions{OplogMB: 5, Args: []string{"--syncdelay", "1"}}}

// sites is a pipeline with a shop, and an operator's shell.
type sites struct {
	*stacktest.Pipeline
	t    *testing.T
	shop *workload.Shop
	// dir is the shell's working directory.
	dir string
}

func newSites(t *testing.T, options stacktest.Options) *sites {
	t.Helper()
	t.Parallel()
	s := &sites{Pipeline: stacktest.New(t, options), t: t, dir: t.TempDir()}
	s.shop = workload.NewShop(s.Prod.Client.Database(s.Database("shop")), 1)
	require.NoError(t, s.shop.Write(t.Context(), workload.Inserts, 500))
	return s
}

func replicated(t *testing.T, options stacktest.Options) *sites {
	t.Helper()
	s := newSites(t, options)
	s.Create()
	s.RequireEqual()
	return s
}

// splitOffBilling gives a second chain for one database, which the first then leaves out.
func (s *sites) splitOffBilling() stack.Chain {
	s.t.Helper()
	second := s.Stack.Chain("-" + s.Database("billing"))
	s.Chain.Source.Config["namespaces.exclude"], second.Source.Config["namespaces.include"] = "billing", "billing"
	_, err := s.Prod.Client.Database("billing").Collection("invoices").InsertOne(s.t.Context(), item(1))
	require.NoError(s.t, err)
	return second
}

func (s *sites) change() {
	s.t.Helper()
	require.NoError(s.t, s.shop.Write(s.t.Context(), workload.EveryKind, 300))
}

// load keeps the shop busy until stop is called.
func (s *sites) load() (stop func()) {
	quit, done := make(chan struct{}), make(chan error, 1)
	go func() {
		for {
			select {
			case <-quit:
				done <- nil
				return
			case <-time.After(20 * time.Millisecond):
			}
			if err := s.shop.Write(s.t.Context(), workload.EveryKind, 10); err != nil {
				done <- err
				return
			}
		}
	}()
	return func() {
		s.t.Helper()
		close(quit)
		require.NoError(s.t, <-done)
	}
}

func (s *sites) collection(site stack.Site, name string) *mongo.Collection {
	return site.Client.Database(s.Database("shop")).Collection(name)
}

func (s *sites) insert(site stack.Site, name string, documents ...any) {
	s.t.Helper()
	_, err := s.collection(site, name).InsertMany(s.t.Context(), documents)
	require.NoError(s.t, err)
}

func (s *sites) count(site stack.Site, name string, match any) int {
	s.t.Helper()
	count, err := s.collection(site, name).CountDocuments(s.t.Context(), match)
	require.NoError(s.t, err)
	return int(count)
}

// command runs one in the shop's database.
func (s *sites) command(site stack.Site, extendedJSON string) {
	s.t.Helper()
	var command bson.D
	require.NoError(s.t, bson.UnmarshalExtJSON([]byte(extendedJSON), false, &command))
	require.NoError(s.t, site.Client.Database(s.Database("shop")).RunCommand(s.t.Context(), command).Err())
}

func (s *sites) await(what string, holds func() bool) {
	s.t.Helper()
	require.NoError(s.t, stack.Await(s.t.Context(), func() error {
		if !holds() {
			return errors.New("still waiting until " + what)
		}
		return nil
	}))
}

// requireFollows waits until one site is a byte-equal standby of the other.
func (s *sites) requireFollows(standby, primary stack.Site) {
	s.t.Helper()
	options := s.Compare
	options.TTL = compare.TTLAdopted
	require.NoError(s.t, stack.Await(s.t.Context(), func() error {
		_, err := compare.Deployments(s.t.Context(), primary.Client, standby.Client, options)
		return err
	}))
}

type output struct {
	code           int
	stdout, stderr string
}

func (s *sites) shell(input string, command ...string) output {
	s.t.Helper()
	ctx, cancel := context.WithTimeout(s.t.Context(), 3*time.Minute)
	defer cancel()
	cmd := exec.CommandContext(ctx, command[0], command[1:]...)
	var stdout, stderr bytes.Buffer
	cmd.Dir, cmd.Stdin, cmd.Stdout, cmd.Stderr = s.dir, strings.NewReader(input), &stdout, &stderr
	cmd.Env = slices.Concat(os.Environ(), s.Env(), []string{"LIFEBOAT_PROD=" + s.Prod.API.URL, "LIFEBOAT_DR=" + s.DR.API.URL})
	// A busy machine is no reason to give a switchover up.
	cmd.Env = append(cmd.Env, "LIFEBOAT_TIMEOUT=2m")
	began := time.Now()
	err := cmd.Run()
	require.NotNil(s.t, cmd.ProcessState, "%v", err)
	s.t.Logf("%s %s: exit %d after %s", filepath.Base(command[0]), command[1:], cmd.ProcessState.ExitCode(), time.Since(began).Round(time.Millisecond))
	return output{cmd.ProcessState.ExitCode(), stdout.String(), stderr.String()}
}

func (s *sites) binary() string { return s.Process(stack.DRAPI).Command[0] }

// lifeboat runs a command, demands its exit code, and returns all that it printed.
func (s *sites) lifeboat(code int, args ...string) output {
	s.t.Helper()
	out := s.shell("", append([]string{s.binary()}, args...)...)
	require.Equal(s.t, code, out.code, "%s\n%s", out.stdout, out.stderr)
	return out
}

// withoutAPI runs a command that is given only the standby's MongoDB.
func (s *sites) withoutAPI(args ...string) output {
	s.t.Helper()
	return s.shell("", slices.Concat([]string{"env", "-u", "LIFEBOAT_DR", s.binary()}, args, []string{"--dr-mongo", s.DR.Mongo.URI})...)
}

func decode[T any](t *testing.T, out output) (result T) {
	t.Helper()
	require.NoError(t, json.Unmarshal([]byte(out.stdout), &result), "%s\n%s", out.stdout, out.stderr)
	return result
}

// operate runs an operation without a question.
func (s *sites) operate(code int, args ...string) recovery.Operation {
	s.t.Helper()
	return decode[recovery.Operation](s.t, s.lifeboat(code, append(args, "--json", "--yes")...))
}

func (s *sites) history() []recovery.Operation {
	s.t.Helper()
	return decode[recovery.History](s.t, s.lifeboat(success, "history", "--json")).Operations
}

// runbook runs a script of docs/runbooks, and demands that it succeeds or fails.
func (s *sites) runbook(succeeds bool, name string, args ...string) {
	s.t.Helper()
	root, err := servers.ModuleRoot()
	require.NoError(s.t, err)
	out := s.shell("", append([]string{filepath.Join(root, "docs", "runbooks", name+".sh")}, args...)...)
	require.Equal(s.t, succeeds, out.code == 0, "%s\n%s", out.stdout, out.stderr)
}

// rollOplog writes outside the stream until PROD's oplog has dropped all that it holds now.
func (s *sites) rollOplog() {
	s.t.Helper()
	end := func(direction int) bson.Timestamp {
		find := bson.D{{Key: "find", Value: "oplog.rs"}, {Key: "sort", Value: bson.M{"$natural": direction}}, {Key: "limit", Value: 1}}
		reply, err := s.Prod.Client.Database("local").RunCommand(s.t.Context(), find).Raw()
		require.NoError(s.t, err)
		seconds, counter := reply.Lookup("cursor", "firstBatch", "0", "ts").Timestamp()
		return bson.Timestamp{T: seconds, I: counter}
	}
	mustGo, filler := end(-1), s.Prod.Client.Database("admin").Collection("filler")
	s.await("the oplog has rolled over", func() bool {
		_, err := filler.InsertOne(s.t.Context(), bson.M{"text": strings.Repeat("x", 1<<20)})
		require.NoError(s.t, err)
		return end(1).After(mustGo)
	})
}

// findings gives a verdict's differences as "how collection id-or-detail".
func findings(verdicts ...recovery.Verdict) (all []string) {
	for _, verdict := range verdicts {
		for _, d := range verdict.Differences {
			var id bytes.Buffer
			_ = json.Compact(&id, d.ID) // A difference of structure has none.
			all = append(all, strings.TrimSpace(fmt.Sprint(d.How, " ", d.Namespace.Collection(), " ", cmp.Or(id.String(), d.Detail))))
		}
	}
	return all
}

// changeAsFarAs changes the shop, and waits until the site's topic has it all.
func (s *sites) changeAsFarAs(site stack.Site) {
	s.t.Helper()
	s.change()
	s.reach(site)
}

// reach waits until the site's topic has all that PROD has taken so far.
func (s *sites) reach(site stack.Site) {
	s.t.Helper()
	ctx := s.t.Context()
	hello, err := s.Prod.Client.Database("admin").RunCommand(ctx, bson.M{"hello": 1}).Raw()
	require.NoError(s.t, err)
	seconds, counter := hello.Lookup("lastWrite", "opTime", "ts").Timestamp()
	s.await("the source has sent it", func() bool {
		var progress struct {
			Position struct {
				Time string `json:"cluster_time"`
			}
		}
		var at bson.Timestamp
		if s.Chain.Source.Progress(ctx, &progress) == nil {
			_, _ = fmt.Sscanf(progress.Position.Time, "%d:%d", &at.T, &at.I) // Zero is behind.
		}
		return !at.Before(bson.Timestamp{T: seconds, I: counter})
	})
	if site.API == s.Prod.API {
		return
	}
	sent, err := s.Prod.TopicEnds(s.Chain.Topic)
	require.NoError(s.t, err)
	s.await("the mirror has copied it", func() bool {
		var progress mirror.Progress
		return s.Chain.Mirror.Progress(ctx, &progress) == nil && len(progress.Partitions) == len(sent) &&
			!slices.ContainsFunc(progress.Partitions, func(p mirror.PartitionProgress) bool { return p.Position < sent[p.Partition] })
	})
}
