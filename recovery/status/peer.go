package status

import (
	"context"
	"net/http"
	"slices"

	"github.com/lifeboat-dr/lifeboat/connect/client"
)

// peerProbe asks the other site's API for its report, which is empty while that does not answer.
type peerProbe struct{ *client.Client }

func (peerProbe) close() {}

func (p peerProbe) look(ctx context.Context) (report Report) {
	if p.Call(ctx, http.MethodGet, "/status", nil, &report) != nil {
		return Report{}
	}
	return report
}

// Corroborate improves a report with the PROD site's own.
func (r *Report) Corroborate(prod *Report) {
	for i := range r.Streams {
		r.Streams[i].corroborate(prod)
		r.Streams[i].conclude()
	}
	*r = newReport(r.At, r.Streams)
}

// AddUnfollowed adds the streams that PROD sends and for which this site has no sink.
func (r *Report) AddUnfollowed(prod *Report) {
	for _, sent := range prod.Streams {
		if sent.State != Sending || slices.ContainsFunc(r.Streams, func(s Stream) bool { return s.Topic == sent.Topic }) {
			continue
		}
		sent.State, sent.Cause, sent.Next = Unconfigured, Sink, "docs/runbooks/set-up.sh"
		sent.Detail = "PROD sends " + sent.Topic + ", and no sink at this site applies it. If another site does, choose this site's stream with --stream."
		r.Streams = append(r.Streams, sent)
	}
	*r = newReport(r.At, r.Streams)
}

// corroborate takes from PROD what DR can only guess: why the source is silent,
// and whether Kafka PROD or the link is down.
func (s *Stream) corroborate(report *Report) {
	at := slices.IndexFunc(report.Streams, func(sent Stream) bool { return sent.Topic == s.Topic && sent.Hops[atSource].Connector != "" })
	if at < 0 || s.Standby == "" {
		return
	}
	prod := &report.Streams[at].Hops
	source, far, link := &s.Hops[atSource], &s.Hops[atKafkaProd], &s.Hops[atMirror]
	switch down := prod[atKafkaProd].State.troubled(); {
	case down && link.State == Unreachable:
		far.Lag, link.Lag, link.Problem = far.Lag+link.Lag, 0, flowing
	case !down && (far.State == Unreachable || link.State == Unreachable):
		far.Lag, link.Lag = 0, far.Lag+link.Lag
		link.Problem = problem(Unreachable, doctor, "Kafka PROD is up, and this site cannot reach it: the link between the sites is down.")
	}
	far.Problem, source.Connector = prod[atKafkaProd].Problem, prod[atSource].Connector
	// That the source flows at PROD says nothing of what arrives here.
	if prod[atSource].State.troubled() || source.State == Unknown && link.State.troubled() {
		source.Problem = prod[atSource].Problem
	}
}
