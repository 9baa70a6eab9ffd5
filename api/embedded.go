package api

import (
	"context"
	"net/http"
	"net/http/httptest"
	"sync"

	"github.com/go-chi/chi/v5"

	"github.com/lifeboat-dr/lifeboat/api/access"
	"github.com/lifeboat-dr/lifeboat/connect/client"
	"github.com/lifeboat-dr/lifeboat/connect/worker"
)

// runWorkers runs the process's own workers, if it has any, until ctx is cancelled.
func (p *replica) runWorkers(ctx context.Context) {
	var workers sync.WaitGroup
	api := &client.Client{URL: p.AdvertisedURL, Transport: inProcess{&p.front, access.Caller{Name: "embedded-worker", Rights: access.Worker}}}
	for _, role := range p.Roles {
		workers.Go(func() {
			worker.Run(ctx, worker.Options{
				Role: role, Connectors: p.Connectors, API: api, Version: p.Version, Embedded: true,

				Providers: p.Providers, Converters: p.Converters, Security: p.Security, Log: p.Log,
			})
		})
	}
	<-ctx.Done()
	workers.Wait()
}

// inProcess carries the calls that the process makes to itself, which so need no credential.
type inProcess struct {
	handler http.Handler
	caller  access.Caller
}

func (t inProcess) RoundTrip(r *http.Request) (*http.Response, error) {
	// Without this, chi would take a call made while serving another for a part of that one.
	r = r.WithContext(context.WithValue(r.Context(), chi.RouteCtxKey, nil))
	r = withVisitor(r, visitor{Caller: t.caller, From: "this process"})
	if r.Body == nil {
		r.Body = http.NoBody
	}
	defer r.Body.Close()
	answer := httptest.NewRecorder()
	t.handler.ServeHTTP(answer, r)
	return answer.Result(), nil
}
