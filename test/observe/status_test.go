package observe

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.mongodb.org/mongo-driver/v2/bson"
	"golang.org/x/sync/errgroup"

	"github.com/lifeboat-dr/lifeboat/internal/units"
	"github.com/lifeboat-dr/lifeboat/recovery/status"
	"github.com/lifeboat-dr/lifeboat/test/servers"
	"github.com/lifeboat-dr/lifeboat/test/stack"
	"github.com/lifeboat-dr/lifeboat/test/stack/stacktest"
)

// exits waits until the status command ends with a code and in a state.
func (s *sites) exits(code int, state status.State, args ...string) (report status.Report) {
	s.t.Helper()
	eventually(s.t, func() error {
		var got int
		if report, got = ask[status.Report](s, append([]string{"status"}, args...)...); report.State != state {
			return fmt.Errorf("status is %s: %s", report.State, report.Detail)
		}
		require.Equal(s.t, code, got)
		return nil
	})
	return report
}

// shell runs a command line as an operator would paste it, and agrees if it asks.
func (s *sites) shell(line string) {
	s.t.Helper()
	cmd := exec.CommandContext(s.t.Context(), "sh", "-c", line)
	path := "PATH=" + filepath.Dir(s.Process(stack.DRAPI).Command[0]) + ":" + os.Getenv("PATH")
	cmd.Stdin = strings.NewReader("yes\n")
	cmd.Env = slices.Concat(os.Environ(), s.Env(), []string{path})
	out, complaint, code := run(s.t, cmd)
	require.Zero(s.t, code, out+complaint)
}

func TestStatusFromSetUpToPromotion(t *testing.T) {
	t.Parallel()
	s := newSites(t, stacktest.Options{OwnMongo: &servers.MongoOptions{}, APIArgs: []string{"--retention", "48h"}})
	api, alone := []string{"--dr", s.DR.API.URL}, []string{"--dr-mongo", s.DR.Mongo.URI, "--stream", s.Chain.Topic}
	s.exits(2, status.Unconfigured, api...)
	s.Chain.Sink.Config["rpo.target.ms"] = "240000"
	s.Create()

	// Nothing is written from here on, and the RPO still comes down.
	idle := time.Now()
	s.until(func(r *status.Report) bool {
		return r.Healthy && r.Streams[0].Skew != nil && r.Streams[0].Hops[0].Position.Token != "" &&
			r.At.Add(-r.RPO.Duration()).After(idle.Add(3*time.Second))
	})
	stream := s.exits(0, status.Healthy, api...).Streams[0]
	require.Equal(t, 4*units.Minute, stream.Target)
	require.Equal(t, "oplog", stream.Hops[0].Countdown.Limit)
	for _, reader := range stream.Hops[2:] {
		require.Len(t, reader.Position.Offsets, 6)
		require.InDelta(t, float64(48*units.Hour), float64(reader.Countdown.Left), 240)
	}
	require.Equal(t, 4*units.Minute, s.exits(0, status.Healthy, alone...).Target)
	s.exits(2, status.Behind, append(api, "--target", "1ms")...)
	s.exits(2, status.Sending, "--dr", s.Prod.API.URL)
	_, complaint, code := s.lifeboat("status", "--dr", s.DR.API.URL, "--stream", "nope")
	require.Equal(t, 1, code)
	require.Contains(t, complaint, s.Chain.Topic)

	require.NoError(t, s.Chain.Source.Pause(t.Context()))
	require.Equal(t, status.Source, s.exits(2, status.Paused, append(api, "--prod", s.Prod.API.URL)...).Cause)
	require.NoError(t, s.Chain.Source.Resume(t.Context()))

	require.NoError(t, s.Chain.Sink.Pause(t.Context()))
	s.write(100)
	s.until(func(r *status.Report) bool {
		return r.Cause == status.Sink && r.Streams[0].Hops[3].Position.Behind > 100
	})
	text, _, _ := s.lifeboat(append([]string{"status"}, api...)...)
	require.Contains(t, text, "Next: curl -X PUT")
	require.NoError(t, s.DR.ExpireTopic(s.Chain.Topic))
	s.until(func(r *status.Report) bool { return r.Streams[0].Hops[3].Countdown.Passed })
	require.NoError(t, s.Chain.Sink.Resume(t.Context()))
	s.await(status.Failed, status.Sink)
	text, _, code = s.lifeboat(append([]string{"status"}, api...)...)
	require.Equal(t, 2, code)
	require.Regexp(t, `still retained\? +No. Kafka DR lacks`, text)
	require.Regexp(t, `replayed\? +Not from Kafka, but from PROD's oplog`, text)

	_, next, _ := strings.Cut(text, "Next: ")
	require.Contains(t, next, "lifeboat rewind")
	s.shell(next)
	s.await(status.Healthy, "")

	// A weaker check that misses a known difference does not make DR healthy.
	both := slices.Concat(api, []string{"--prod", s.Prod.API.URL})
	_, err := s.Prod.Client.Database("notes").Collection("one").InsertOne(t.Context(), bson.M{"_id": 1, "n": 1})
	require.NoError(t, err)
	s.RequireEqual()
	_, err = s.DR.Client.Database("notes").Collection("one").ReplaceOne(t.Context(), bson.M{"_id": 1}, bson.M{"n": 2})
	require.NoError(t, err)
	s.lifeboat(append([]string{"verify"}, both...)...)
	s.exits(2, status.Diverged, api...)
	s.shell(`lifeboat verify --method count --dr "$DR_API" --prod "$PROD_API"`)
	s.exits(2, status.Diverged, api...)
	s.shell(`lifeboat verify --repair --dr "$DR_API" --prod "$PROD_API"`)
	require.Contains(t, s.exits(0, status.Healthy, api...).Streams[0].Answers[5].Answer, "byte for byte")
	s.shell(`lifeboat failover --dr "$DR_API" --prod "$PROD_API" --yes`)
	s.exits(2, status.Promoted, api...)
	s.exits(2, status.Promoted, alone...)
}

func TestDelayedStandbyRisksOnlyWhatKafkaDRLacks(t *testing.T) {
	t.Parallel()
	s := protectedSites(t, stacktest.Options{})
	s.Chain.Sink.Config["delay.ms"] = "3600000"
	require.NoError(t, s.Chain.Sink.Put(t.Context()))
	s.until(func(r *status.Report) bool { return r.Healthy && r.Streams[0].StandbyLag > *r.RPO+6 })

	require.NoError(t, s.Chain.Mirror.Pause(t.Context()))
	s.until(func(r *status.Report) bool { return r.Cause == status.Mirror && *r.RPO > 3 })
}

// BenchmarkStatus times GET /status during and after a copy of 5,000 collections.
func BenchmarkStatus(b *testing.B) {
	s := newSites(b, stacktest.Options{OwnMongo: &servers.MongoOptions{CacheGB: 1}})
	var creating errgroup.Group
	creating.SetLimit(16)
	for i := range 5000 {
		creating.Go(func() error { return s.Prod.Client.Database("many").CreateCollection(b.Context(), fmt.Sprint("c", i)) })
	}
	require.NoError(b, creating.Wait())
	s.Create()
	s.await(status.Copying, "")
	var report status.Report
	timed := func() time.Duration {
		began := time.Now()
		require.NoError(b, s.DR.API.Call(b.Context(), http.MethodGet, "/status", nil, &report))
		return time.Since(began)
	}
	var copying, settled []time.Duration
	for ; !report.Healthy; time.Sleep(time.Second) {
		copying = append(copying, timed())
		require.NotEqual(b, status.Failed, report.State, report.Detail)
	}
	for b.Loop() {
		settled = append(settled, timed())
	}
	b.ReportMetric(float64(slices.Max(copying).Milliseconds()), "worst-ms-copying")
	b.ReportMetric(float64(slices.Max(settled).Milliseconds()), "worst-ms")
}
