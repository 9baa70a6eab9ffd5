package observe

import (
	"fmt"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/lifeboat-dr/lifeboat/recovery/status"
	"github.com/lifeboat-dr/lifeboat/test/proxy"
	"github.com/lifeboat-dr/lifeboat/test/servers"
	"github.com/lifeboat-dr/lifeboat/test/stack"
	"github.com/lifeboat-dr/lifeboat/test/stack/stacktest"
)

// pulse writes to PROD ten times a second, which lets a test see the true RPO on DR.
type pulse struct {
	*sites
	mu sync.Mutex
	// Write n happened between sent[n] and sent[n+1].
	sent []time.Time
	// frozen, while DR cannot be asked, bounds the last write that it holds.
	frozen *[2]int
}

func startPulse(s *sites) *pulse {
	p := &pulse{sites: s}
	var writer sync.WaitGroup
	s.t.Cleanup(writer.Wait)
	writer.Go(func() {
		for n := 0; s.t.Context().Err() == nil; n++ {
			p.mu.Lock()
			p.sent = append(p.sent, time.Now())
			p.mu.Unlock()
			_, err := s.Prod.Client.Database(s.Database("pulse")).Collection("beats").InsertOne(s.t.Context(), bson.D{{Key: "_id", Value: n}})
			if err != nil && s.t.Context().Err() == nil {
				s.t.Error(err)
			}
			time.Sleep(100 * time.Millisecond)
		}
	})
	eventually(s.t, func() error { _, err := p.onDR(); return err })
	return p
}

func (p *pulse) onDR() (int, error) {
	var last struct {
		N int `bson:"_id"`
	}
	newest := options.FindOne().SetSort(bson.D{{Key: "_id", Value: -1}})
	err := p.DR.Client.Database(p.Database("pulse")).Collection("beats").FindOne(p.t.Context(), bson.D{}, newest).Decode(&last)
	return last.N, err
}

// begun gives the last write that was begun.
func (p *pulse) begun() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return len(p.sent) - 1
}

// held bounds the last write that DR holds.
func (p *pulse) held() (least, most int) {
	if p.frozen != nil {
		return p.frozen[0], p.frozen[1]
	}
	last, err := p.onDR()
	require.NoError(p.t, err)
	return last, last
}

// requireTrue runs the command until it blames the hop, and holds its RPO to
// the truth, which it measures before and after.
func (p *pulse) requireTrue(cause status.HopName, detail string, args ...string) (report status.Report) {
	p.t.Helper()
	const tolerance = 2
	eventually(p.t, func() error {
		before, _ := p.held()
		began := time.Now()
		var code int
		report, code = ask[status.Report](p.sites, append([]string{"status"}, args...)...)
		ended := time.Now()
		_, after := p.held()
		p.mu.Lock()
		defer p.mu.Unlock()
		missed := p.sent[min(after+2, len(p.sent)-1)]
		// A report may be older than a DR that is still catching up, and a small RPO proves little.
		blamed := report.Cause == cause && strings.Contains(report.Detail, detail)
		if !blamed || began.Sub(missed) < 2*tolerance*time.Second || report.Streams[0].Hops[3].Rate > 0 {
			return fmt.Errorf("status blames %q: %s", report.Cause, report.Detail)
		}
		least, most := began.Sub(missed).Seconds(), ended.Sub(p.sent[before]).Seconds()
		p.t.Logf("%s %s: RPO %.2f s, truth from %.2f to %.2f s", cause, report.State, *report.RPO, least, most)
		require.GreaterOrEqual(p.t, float64(*report.RPO), least-tolerance)
		require.LessOrEqual(p.t, float64(*report.RPO), most+tolerance)
		require.Equal(p.t, 2, code)
		return nil
	})
	total := 0.0
	for _, hop := range report.Streams[0].Hops {
		total += float64(hop.Lag)
	}
	require.InDelta(p.t, float64(*report.RPO), total, 1e-6)
	require.NotEmpty(p.t, report.Next)
	require.Len(p.t, report.Streams[0].Answers, 6)
	return report
}

// blames waits for the API, which is cheaper to ask than the command, and then checks the command.
func (p *pulse) blames(cause status.HopName, detail string, args ...string) status.Report {
	p.t.Helper()
	p.until(func(r *status.Report) bool { return r.Cause != "" && *r.RPO > 4.5 })
	return p.requireTrue(cause, detail, append(args, "--dr", p.DR.API.URL)...)
}

// whileFrozen stops a server for a check, and then waits until DR has caught up.
func (p *pulse) whileFrozen(server *servers.Process, check func()) {
	p.t.Helper()
	func() {
		require.NoError(p.t, server.Signal(syscall.SIGSTOP))
		defer func() { require.NoError(p.t, server.Signal(syscall.SIGCONT)) }()
		check()
	}()
	p.until(func(r *status.Report) bool { return r.Healthy && *r.RPO < 3 })
}

func TestStatusBlamesEachWorker(t *testing.T) {
	t.Parallel()
	// They mostly wait, so they do not queue as parallel subtests would.
	var workers sync.WaitGroup
	for _, hop := range []status.HopName{status.Source, status.Mirror, status.Sink} {
		workers.Go(func() {
			t.Run(string(hop), func(t *testing.T) {
				p := startPulse(protectedSites(t, stacktest.Options{}))
				require.NoError(t, p.Process(string(hop)).Signal(syscall.SIGSTOP))
				p.blames(hop, "")
				p.Process(string(hop)).Kill()
				p.blames(hop, "")
			})
		})
	}
	workers.Wait()
}

func TestSlowStatusBlamesEachServerAndTheLink(t *testing.T) {
	t.Parallel()
	var wan proxy.Proxy
	t.Cleanup(wan.Close)
	s := protectedSites(t, stacktest.Options{OwnKafka: &servers.KafkaOptions{Front: wan.Front}, DRKafka: &servers.KafkaOptions{}})
	p := startPulse(s)

	p.whileFrozen(s.Prod.Mongo.Members[0], func() { p.blames(status.Source, "") })
	last, err := p.onDR()
	require.NoError(t, err)
	p.whileFrozen(s.DR.Mongo.Members[0], func() {
		p.frozen = &[2]int{last, p.begun()}
		p.blames(status.Sink, "MongoDB DR does not answer")
		p.frozen = nil
	})
	p.whileFrozen(s.DR.Kafka.Brokers[0], func() { p.blames(status.Mirror, "") })

	// The DR API looks at Kafka PROD under the mirror's name too.
	mend := wan.Begin(&proxy.Harm{Client: "lifeboat-mirror", Hang: true})
	t.Cleanup(mend)
	s.await(status.Unreachable, status.Mirror)
	report := p.blames(status.Mirror, "link between the sites")
	require.NotNil(t, report.Streams[0].Hops[2].Countdown, "the countdown goes on from what was last seen")
	p.blames(status.Mirror, "Kafka PROD is up", "--prod", s.Prod.API.URL)

	// The link comes back to a site whose Kafka has died, and passes on its refusals.
	s.Prod.Kafka.Stop()
	wan.Close()
	mend()
	p.blames(status.KafkaProd, "Kafka PROD is down")

	// An API that starts after PROD is gone knows as much.
	for _, name := range []string{stack.ProdAPI, stack.Source, stack.DRAPI} {
		s.Process(name).Kill()
	}
	require.NoError(t, s.Process(stack.DRAPI).Start(t.Context()))
	p.blames(status.KafkaProd, "Kafka PROD is down", "--prod", s.Prod.API.URL)

	s.DR.Kafka.Stop()
	s.Process(stack.DRAPI).Kill()
	p.requireTrue(status.Sink, "MongoDB DR alone", "--dr", s.DR.API.URL, "--dr-mongo", s.DR.Mongo.URI, "--stream", s.Chain.Topic)
	_, complaint, code := s.lifeboat("status", "--dr", s.DR.API.URL)
	require.Equal(t, 1, code)
	require.Contains(t, complaint, "--dr-mongo")
}
