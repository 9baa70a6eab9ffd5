package api

import (
	"context"
	"net/http"
	"net/http/httptest"
	"sync"

	"github.com/lifeboat-dr/lifeboat/api/access"
	"github.com/lifeboat-dr/lifeboat/connect/client"
	"github.com/lifeboat-dr/lifeboat/connect/worker"
)

// runWorkers runs the process's own workers, if it has any, until ctx is cancelled.
func (p *replica) runWorkers(ctx context.Context) {
	var workers sync.WaitGroup
	api := &client.Client{URL: p.AdvertisedURL, Transport: inProcess{&p.front}}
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

// inProcess carries the calls of the process's own workers, which so need no credential.
type inProcess struct{ handler http.Handler }

func (t inProcess) RoundTrip(r *http.Request) (*http.Response, error) {
	r = withVisitor(r, visitor{Caller: access.Caller{Name: "embedded-worker", Rights: access.Worker}, From: "this process"})
	if r.Body == nil {
		r.Body = http.NoBody
	}
	defer r.Body.Close()
	answer := httptest.NewRecorder()
	t.handler.ServeHTTP(answer, r)
	return answer.Result(), nil
}
