package api

import (
	"cmp"
	"context"
	"net/http"
	"net/url"
	"time"

	"github.com/go-chi/chi/v5"

	"github.com/lifeboat-dr/lifeboat/api/access"
	"github.com/lifeboat-dr/lifeboat/connect"
	"github.com/lifeboat-dr/lifeboat/connect/client"
	"github.com/lifeboat-dr/lifeboat/internal/urioptions"
	"github.com/lifeboat-dr/lifeboat/recovery"
	"github.com/lifeboat-dr/lifeboat/schemas/registry"
)

// openRecovery gives the leader its recovery.Site, which lasts as long as ctx.
func (s *server) openRecovery(ctx context.Context) (err error) {
	// The route that starts an operation has checked the caller's rights.
	self := &client.Client{URL: s.AdvertisedURL, Transport: inProcess{&s.front, access.Caller{Name: "recovery", Rights: access.All}}}
	tasks := &connect.Site{Kafka: s.kafka, GroupID: s.Settings.GroupID}
	if s.Settings.RegistryURL != "" {
		tasks.Registry, err = registry.NewClient(s.Settings.RegistryURL)
	} else {
		tasks.Registry, err = registry.NewClientOver(self.Transport, self.URL)
	}
	s.recovery = recovery.NewSite(ctx, recovery.Options{
		Plane: s.plane, Settings: s.Settings, Resolve: s.Resolve, Tasks: tasks, Self: self, Peer: s.Peer, Log: s.Log,
	})
	return err
}

func (s *server) recoveryRoutes() []route {
	return []route{
		s.operationRoute(recovery.Verify, access.Operate, "Compare the standby with PROD through the stream"),
		s.operationRoute(recovery.Repair, access.Operate, "Make the standby equal to PROD, sending only what differs"),
		s.operationRoute(recovery.Rewind, access.Operate, "Send the changes again from the sink's checkpoint"),
		s.operationRoute(recovery.Quarantine, access.Operate, "Skip one namespace, so that the rest flows"),
		s.operationRoute(recovery.Release, access.Operate, "Take a namespace out of quarantine, and repair it"),
		s.operationRoute(recovery.Failover, access.Failover, "Promote the standby, with PROD gone"),
		s.operationRoute(recovery.Switchover, access.Failover, "Make this site PROD and the other its standby, losing nothing"),
		s.operationRoute(recovery.Failback, access.Failover, "Make this old PROD the standby of the promoted site"),
		s.operationRoute(recovery.Reinstate, access.Failover, "Take a promotion back, and give PROD its writes"),
		{"GET /operations", access.Read, serve(s.listOperations), doc{summary: "List the record of operations", gives: recovery.History{}}},
		{"GET /operations/{id}", access.Read, serve(s.showOperation),
			doc{summary: "Show an operation, after waiting up to a span such as 30s for its end", gives: recovery.Operation{}, query: []string{"wait"}}},
		{"DELETE /operations/{id}", access.Operate | access.Failover, serve(s.cancelOperation), doc{summary: "Cancel an operation", gives: recovery.Operation{}}},
		{"GET /verification", access.Read, serve(s.lastVerdicts),
			doc{summary: "Show the last verdict on each standby", gives: []recovery.Verdict{}, query: []string{"stream"}}},
		{"POST /compare", access.Operate, unhurried(serve(compare)),
			doc{summary: "Compare two deployments directly", takes: recovery.Comparison{}, gives: recovery.Verdict{}}},
		{"GET /destructive", access.Read, unhurried(serve(s.listDestructive)),
			doc{summary: "List the drops and mass deletes in the stream", gives: []recovery.Destruction{}, query: []string{"stream", "since"}}},
		{"POST /stranded", access.Failover, unhurried(s.stranded),
			doc{summary: "Block writes on an old PROD, and give those that it alone has as Extended JSON lines", takes: recovery.Order{}}},
	}
}

func (s *server) operationRoute(kind recovery.Kind, needs access.Rights, summary string) route {
	return route{"POST /" + string(kind), needs, unhurried(serve(func(r *http.Request) (reply, error) { return s.startOperation(r, kind) })), doc{
		summary: summary + ". With wait=true it answers at the end, with 409 unless it succeeded",
		takes:   recovery.Order{}, gives: recovery.Operation{}, query: []string{"wait"},
		status: []int{http.StatusOK, http.StatusAccepted, http.StatusConflict},
	}}
}

// unhurried lifts the server's limits on how long an answer may take.
func unhurried(next http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		_ = http.NewResponseController(w).SetWriteDeadline(time.Time{}) // A call within the process has none.
		next(w, r)
	}
}

// decodeOrder takes no body as an empty order.
func decodeOrder(r *http.Request) (order recovery.Order, err error) {
	if r.ContentLength != 0 {
		err = decode(r, &order)
	}
	return order, err
}

func (s *server) startOperation(r *http.Request, kind recovery.Kind) (reply, error) {
	for name := range r.URL.Query() {
		if name != "wait" {
			// Ignoring ?dry_run=true would turn a drill into a failover.
			return reply{}, problem(http.StatusBadRequest, "the query takes only wait; put %s in the JSON body", name)
		}
	}
	wait, err := flag(r, "wait")
	if err != nil {
		return reply{}, err
	}
	order, err := decodeOrder(r)
	if err != nil {
		return reply{}, err
	}
	op, err := s.recovery.Start(r.Context(), kind, order, callerOf(r))
	noteInAudit(r, "operation", op.ID)
	for err == nil && wait && op.State == recovery.Running && r.Context().Err() == nil {
		op, err = s.recovery.Await(r.Context(), op.ID, time.Hour)
	}
	switch {
	case op.State == recovery.Running:
		return reply{status: http.StatusAccepted, body: op, location: visitorOf(r).Base + "/operations/" + url.PathEscape(op.ID)}, err
	case wait && op.State != recovery.Succeeded:
		return reply{status: http.StatusConflict, body: op}, err
	}
	return reply{status: http.StatusOK, body: op}, err
}

// span reads a query parameter that is a duration.
func span(r *http.Request, name string, usual time.Duration) (time.Duration, error) {
	text := r.URL.Query().Get(name)
	if text == "" {
		return usual, nil
	}
	parsed, err := time.ParseDuration(text)
	if err != nil || parsed < 0 {
		return 0, problem(http.StatusBadRequest, "%s must be a span such as 30s or 2h, not %q", name, text)
	}
	return parsed, nil
}

func (s *server) listOperations(r *http.Request) (reply, error) {
	return ok(s.recovery.History(r.Context()))
}

func (s *server) showOperation(r *http.Request) (reply, error) {
	wait, err := span(r, "wait", 0)
	if err != nil {
		return reply{}, err
	}
	op, err := s.recovery.Await(r.Context(), chi.URLParam(r, "id"), min(wait, time.Minute))
	return reply{status: http.StatusOK, body: op}, err
}

func (s *server) cancelOperation(r *http.Request) (reply, error) {
	op, err := s.recovery.Await(r.Context(), chi.URLParam(r, "id"), 0)
	if err == nil && op.Kind.MovesProd() && !visitorOf(r).May(access.Failover) {
		err = problem(http.StatusForbidden, "cancelling a %s takes the right failover", op.Kind)
	}
	if err == nil {
		op, err = s.recovery.Cancel(r.Context(), op.ID)
	}
	return reply{status: http.StatusOK, body: op}, err
}

func (s *server) lastVerdicts(r *http.Request) (reply, error) {
	verdicts, err := s.recovery.LastVerdicts(r.Context(), r.URL.Query().Get("stream"))
	return reply{status: http.StatusOK, body: verdicts}, err
}

func compare(r *http.Request) (reply, error) {
	var comparison recovery.Comparison
	if err := decode(r, &comparison); err != nil {
		return reply{}, err
	}
	if err := cmp.Or(urioptions.CheckLogin(comparison.Prod), urioptions.CheckLogin(comparison.DR)); err != nil {
		return reply{}, problem(http.StatusBadRequest, "a URI %v; compare with lifeboat verify, which uses your own", err)
	}
	verdict, err := comparison.Run(r.Context(), func(string) {})
	return reply{status: http.StatusOK, body: verdict}, err
}

func (s *server) listDestructive(r *http.Request) (reply, error) {
	since, err := span(r, "since", time.Hour)
	if err != nil {
		return reply{}, err
	}
	found, err := s.recovery.Destructive(r.Context(), r.URL.Query().Get("stream"), since)
	return reply{status: http.StatusOK, body: found}, err
}
