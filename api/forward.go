package api

import (
	"bytes"
	"context"
	"crypto/subtle"
	"encoding/base64"
	"encoding/json"
	"errors"
	"io"
	"maps"
	"net/http"
	"strings"
	"time"

	"github.com/go-chi/chi/v5"

	"github.com/lifeboat-dr/lifeboat/connect/client"
	"github.com/lifeboat-dr/lifeboat/connect/control"
)

const (
	// forwardHeader holds the leader's key and the caller whom a follower has recognised.
	forwardHeader = "Lifeboat-Forwarded"
	// leaderTimeout is how long a request waits for a replica to take the lead.
	leaderTimeout = 15 * time.Second
)

var errNotLeading = errors.New("it does not lead yet")

// notServed answers a request with which nothing was done, so that it can be sent elsewhere.
func notServed(w http.ResponseWriter, why string) {
	w.Header().Set(client.NotServed, "true")
	writeError(w, problem(http.StatusServiceUnavailable, "%s", why))
}

// toLeader serves a request if this replica leads, and forwards it otherwise.
func (p *replica) toLeader() http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		r.Body = http.MaxBytesReader(w, r.Body, maxBody(r))
		body, err := readBody(r)
		if err != nil {
			writeError(w, err)
			return
		}
		// The leader's router starts afresh.
		r = r.WithContext(context.WithValue(r.Context(), chi.RouteCtxKey, nil))
		for deadline := time.Now().Add(leaderTimeout); ; time.Sleep(25 * time.Millisecond) {
			if s := p.leading.Load(); s != nil {
				r.Body = io.NopCloser(bytes.NewReader(body))
				s.handler.ServeHTTP(w, r)
				return
			}
			if err = errNotLeading; !visitorOf(r).forwarded {
				if err = p.forward(w, r, body); err == nil {
					return
				}
			}
			if visitorOf(r).forwarded || r.Context().Err() != nil || time.Now().After(deadline) {
				notServed(w, "nothing was changed, because no leader answers: "+err.Error())
				return
			}
		}
	}
}

// forward returns an error only if it has answered nothing and the request may be sent again.
func (p *replica) forward(w http.ResponseWriter, r *http.Request, body []byte) error {
	leader, tenure, err := p.election.Leader()
	if leader.URL == "" {
		return err
	}
	// A leader that hangs is given up once it has a successor.
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	defer context.AfterFunc(tenure, cancel)()
	response, err := p.ask(ctx, leader, r, body)
	switch {
	case err != nil && client.Repeatable(r, err):
		p.election.Doubt()
		return err
	case err != nil:
		writeError(w, problem(http.StatusServiceUnavailable,
			"the leader at %s did not answer, so the change may or may not take effect; check and repeat it: %v", leader.URL, err))
		return nil
	}
	defer response.Body.Close()
	if response.Header.Get(client.NotServed) != "" {
		return errNotLeading
	}
	response.Header.Del("Connection")
	maps.Copy(w.Header(), response.Header)
	w.WriteHeader(response.StatusCode)
	if _, err := io.Copy(w, response.Body); err != nil {
		p.Log.Debug("a forwarded reply was cut short", "error", err)
	}
	return nil
}

func (p *replica) ask(ctx context.Context, leader control.Leader, r *http.Request, body []byte) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, r.Method, leader.URL+r.URL.RequestURI(), bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	for _, name := range []string{"Accept", "Content-Type", "Sec-Fetch-Site", "Sec-Fetch-Dest", "If-None-Match"} {
		if value := r.Header.Get(name); value != "" {
			request.Header.Set(name, value)
		}
	}
	caller, _ := json.Marshal(visitorOf(r)) // it holds only text and numbers
	request.Header.Set(forwardHeader, leader.Key+" "+base64.StdEncoding.EncodeToString(caller))
	// On a fresh connection, a leader that has gone refuses before it can have done anything.
	request.Close = true
	return p.peers.Get().RoundTrip(request)
}

// vouchedFor returns the caller of a forwarded request, if its sender knows the key of this leader.
func (p *replica) vouchedFor(r *http.Request) (v visitor, vouched bool) {
	key, caller, _ := strings.Cut(r.Header.Get(forwardHeader), " ")
	s := p.leading.Load()
	if s == nil || subtle.ConstantTimeCompare([]byte(key), []byte(s.plane.Key())) != 1 {
		return v, false
	}
	text, err := base64.StdEncoding.DecodeString(caller)
	vouched = err == nil && json.Unmarshal(text, &v) == nil
	v.forwarded = true
	return v, vouched
}
