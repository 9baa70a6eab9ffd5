package api

import (
	"context"
	"net/http"
	"time"

	"github.com/spf13/pflag"

	"github.com/lifeboat-dr/lifeboat/api/access"
	"github.com/lifeboat-dr/lifeboat/api/dashboard"
	"github.com/lifeboat-dr/lifeboat/internal/metrics"
	"github.com/lifeboat-dr/lifeboat/internal/units"
	"github.com/lifeboat-dr/lifeboat/recovery"
	"github.com/lifeboat-dr/lifeboat/recovery/doctor"
	"github.com/lifeboat-dr/lifeboat/recovery/plan"
	"github.com/lifeboat-dr/lifeboat/recovery/status"
)

func (s *server) observeRoutes() []route {
	return []route{
		{"GET /status", access.Read, serve(s.status),
			doc{summary: "Show the RPO, the hop at fault and the countdowns", gives: status.Report{}, query: []string{"stream", "target"}}},
		{"GET /status/history", access.Read, serve(s.history),
			doc{summary: "Show each hop's lag and rate over the last 15 minutes", gives: []status.Series{}, query: []string{"stream"}}},
		{"GET /plan", access.Read, serve(s.plan), doc{
			summary: "Size a deployment from figures, or with measure=true from this one",
			gives:   plan.Plan{}, query: plan.Names(new(planQuery).flags()),
		}},
		// Not Read: it names MongoDB's users.
		{"GET /doctor", access.Operate, serve(s.doctor),
			doc{summary: "Check this site, or with both=true its peer too", gives: doctor.Report{}, query: []string{"stream", "outage", "safety-factor", "both"}}},
	}
}

// probeRoutes are served by every replica, so that each can be scraped and restarted for itself.
func (p *replica) probeRoutes() []route {
	page := dashboard.Handler().ServeHTTP
	return []route{
		{"GET /live", 0, live, doc{summary: "Say that the process runs", gives: healthBody{}}},
		{"GET /ready", 0, serve(p.health), doc{summary: "Say whether this replica is ready, as /health does", gives: healthBody{}}},
		{"GET /metrics", access.Read, metrics.Handler(p.Version, p.collect).ServeHTTP, doc{summary: "Show the metrics, for Prometheus"}},
		{"GET /dashboard", access.Read, page, doc{summary: "Show the dashboard"}},
		{"GET /dashboard/{file}", access.Read, page, doc{summary: "Give a file of the dashboard"}},
	}
}

func live(w http.ResponseWriter, _ *http.Request) {
	reply{status: http.StatusOK, body: healthBody{"live", "The process runs."}}.write(w)
}

func (s *server) reach() status.Reach {
	return status.Reach{Security: s.Security, Providers: s.Providers}
}

func (s *server) watch(ctx context.Context) *status.Watcher {
	return status.Watch(ctx, status.Site{Reach: s.reach(), Brokers: s.Settings.Brokers, Connectors: s.plane.List, Peer: s.Peer})
}

var leaderMetric = metrics.Gauge("lifeboat_api_leader", "1 on the replica that leads, which alone gives the metrics of streams and connectors.")

func (p *replica) collect(scrape metrics.Scrape) {
	s := p.leading.Load()
	if scrape.Add(leaderMetric, metrics.Bit(s != nil)); s == nil {
		return
	}
	connectors := s.plane.List()
	status.Collect(scrape, connectors)
	report := s.watcher.Report(context.Background(), recovery.Streams(connectors), 0)
	report.Collect(scrape)
}

// readQuery sets flags from the request's parameters, and returns the streams that it means.
func (s *server) readQuery(r *http.Request, flags *pflag.FlagSet) ([]recovery.Stream, error) {
	query := r.URL.Query()
	query.Del("stream")
	if err := plan.FromQuery(flags, query); err != nil {
		return nil, problem(http.StatusBadRequest, "%v", err)
	}
	return s.streams(r)
}

func (s *server) status(r *http.Request) (reply, error) {
	var target units.Seconds
	flags := new(pflag.FlagSet)
	flags.Var(&target, "target", "")
	streams, err := s.readQuery(r, flags)
	if err != nil {
		return reply{}, err
	}
	return ok(s.watcher.Report(r.Context(), streams, target.Duration()))
}

func (s *server) history(r *http.Request) (reply, error) {
	streams, err := s.streams(r)
	return reply{status: http.StatusOK, body: s.watcher.History(streams)}, err
}

type planQuery struct {
	plan.Figures
	measure bool
}

func (q *planQuery) flags() *pflag.FlagSet {
	flags := new(pflag.FlagSet)
	q.Declare(flags)
	flags.BoolVar(&q.measure, "measure", false, "")
	return flags
}

func (s *server) plan(r *http.Request) (reply, error) {
	var q planQuery
	streams, err := s.readQuery(r, q.flags())
	if err != nil {
		return reply{}, err
	}
	if q.measure {
		if len(streams) != 1 {
			return reply{}, problem(http.StatusBadRequest, "this site has %d streams, and a plan is for one: name it with stream", len(streams))
		}
		ctx, cancel := context.WithTimeout(r.Context(), time.Minute)
		defer cancel()
		measured, err := plan.MeasureStream(ctx, s.reach(), streams[0], &s.watcher.Report(ctx, streams, 0).Streams[0])
		if err != nil {
			return reply{}, problem(http.StatusServiceUnavailable, "%v", err)
		}
		q.Figures = q.Or(measured)
	}
	made, err := plan.Make(q.Figures)
	if err != nil {
		return reply{}, problem(http.StatusBadRequest, "%v", err)
	}
	return ok(made)
}

func (s *server) doctor(r *http.Request) (reply, error) {
	var goal plan.Goal
	flags := new(pflag.FlagSet)
	goal.Declare(flags)
	both := flags.Bool("both", false, "")
	streams, err := s.readQuery(r, flags)
	if err != nil {
		return reply{}, err
	}
	if err := goal.Check(); err != nil {
		return reply{}, problem(http.StatusBadRequest, "%v", err)
	}
	report := doctor.Examine(r.Context(), doctor.Site{
		Version: s.Version, GroupID: s.Settings.GroupID, Kafka: s.kafka, Reach: s.reach(),
		Streams: streams, Status: s.watcher.Report(r.Context(), streams, 0),
	}, goal)
	if !*both {
		return ok(report)
	}
	var other doctor.Report
	if s.Peer != nil {
		ctx, cancel := context.WithTimeout(r.Context(), 30*time.Second)
		defer cancel()
		err = s.Peer.Call(ctx, http.MethodGet, "/doctor?"+goal.Query(), nil, &other)
	}
	return ok(doctor.Compare(report, other, err))
}
