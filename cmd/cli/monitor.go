package cli

import (
	"context"
	"fmt"
	"log/slog"

	"github.com/spf13/pflag"

	"github.com/lifeboat-dr/lifeboat/api"
)

// monitorFlags say where a worker serves its metrics.
type monitorFlags struct {
	listen string
	public bool
	api.WorkerMonitor
}

func (f *monitorFlags) declare(flags *pflag.FlagSet) {
	flags.StringVar(&f.listen, "metrics-listen", "", "`HOST:PORT` on which to serve /metrics, /live and /ready")
	flags.BoolVar(&f.public, "metrics-public", false, "allow an address other than loopback for that; whoever reaches it can read the connectors' names and states")
}

func (f *monitorFlags) start(ctx context.Context, version string, log *slog.Logger) error {
	if f.listen == "" {
		return nil
	}
	protection := api.Protection{NoAuth: f.public}
	listener, err := protection.Listen(ctx, f.listen)
	if err != nil {
		return fmt.Errorf("--metrics-listen, which takes loopback unless --metrics-public is given: %w", err)
	}
	f.Version = version
	go func() {
		if err := f.Serve(ctx, listener, protection); ctx.Err() == nil {
			log.Warn("metrics are no longer served", "error", err)
		}
	}()
	return nil
}
