package api

import (
	"context"
	"log/slog"
	"net"
	"net/http"
	"sync/atomic"
	"time"
)

// drainTimeout is how long a stopping process works on the requests that it has taken.
const drainTimeout = 5 * time.Second

// ServeHTTP serves handler to local processes, behind the API's guards and timeouts, until ctx is cancelled.
func ServeHTTP(ctx context.Context, listener net.Listener, handler http.Handler) error {
	return serveHTTP(ctx, listener, Protection{}.guard(handler))
}

func serveHTTP(ctx context.Context, listener net.Listener, handler http.Handler) error {
	web := &http.Server{
		Handler:           handler,
		ErrorLog:          slog.NewLogLogger(slog.Default().Handler(), slog.LevelWarn),
		ReadHeaderTimeout: 10 * time.Second,
		ReadTimeout:       30 * time.Second,
		WriteTimeout:      90 * time.Second,
		IdleTimeout:       2 * time.Minute,
		MaxHeaderBytes:    64 << 10,
	}
	failed := make(chan error, 1)
	go func() { failed <- web.Serve(listener) }()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}
	finishing, cancel := context.WithTimeout(context.WithoutCancel(ctx), drainTimeout)
	defer cancel()
	_ = web.Shutdown(finishing) // Close cuts off what is left
	return web.Close()
}

// switchboard is a handler that can be replaced while it serves.
type switchboard struct{ current atomic.Pointer[http.Handler] }

func (b *switchboard) set(handler http.Handler) { b.current.Store(&handler) }

func (b *switchboard) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	(*b.current.Load()).ServeHTTP(w, r)
}
