package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/lifeboat-dr/lifeboat/connect/client"
	"github.com/lifeboat-dr/lifeboat/connect/config"
	"github.com/lifeboat-dr/lifeboat/internal/units"
	"github.com/lifeboat-dr/lifeboat/recovery/status"
)

const (
	// statusTimeout is how long to wait for the DR API before MongoDB DR is asked in its place.
	statusTimeout = 8 * time.Second
	// prodTimeout is short, because status must not wait for a site that is gone.
	prodTimeout = 2 * time.Second
)

type statusFlags struct {
	operator
	uri    string
	target units.Seconds
}

func statusCommand() *cobra.Command {
	var f statusFlags
	cmd := &cobra.Command{
		Use: "status", Short: "Show how far DR is behind, which hop is at fault, and how long there is to act", Args: cobra.NoArgs,
		Long: "Needs only the DR site's API, or only MongoDB DR. With --prod it can also say why PROD is silent.\n" +
			"Exits 0 when DR is protected and within target, 2 when it is not, and 1 when nothing answers.",
		Example: "  lifeboat status --dr http://127.0.0.1:8084\n  lifeboat status --dr-mongo mongodb://mongo.dr.example.com",
		RunE: func(cmd *cobra.Command, _ []string) error {
			report, err := f.report(cmd)
			if err == nil {
				err = f.print(cmd, report, report.Print)
			}
			if err == nil && !report.Healthy {
				return errUnfavourable
			}
			return err
		},
	}
	f.declare(cmd)
	cmd.Flags().StringVar(&f.uri, "dr-mongo", "", "connection `URI` of MongoDB DR, which is asked if the DR API is not given or does not answer")
	cmd.Flags().Var(&f.target, "target", "the RPO to stay within, such as 30s, in place of the sink's rpo.target.ms")
	return cmd
}

func (f *statusFlags) report(cmd *cobra.Command) (status.Report, error) {
	f.uri = strings.TrimSpace(f.uri)
	var apiErr error
	if len(f.dr.URLs) > 0 || f.uri == "" {
		report, err := f.fromAPI(cmd.Context())
		// A refusal is an answer, which MongoDB is not asked to overrule.
		if code := client.Status(err); err == nil || code > 0 && code < http.StatusInternalServerError {
			return report, err
		}
		if f.uri == "" {
			return report, fmt.Errorf("%w; without the API, give MongoDB DR's connection string with --dr-mongo", err)
		}
		apiErr = err
		fmt.Fprintln(cmd.ErrOrStderr(), "Asking MongoDB DR, because the DR API does not answer:", config.Redact(err.Error()))
	}
	report, err := status.FromStandby(cmd.Context(), f.uri, f.stream, f.target.Duration())
	if err != nil {
		err = errors.Join(apiErr, fmt.Errorf("--dr-mongo: %w", err))
	}
	return report, err
}

func (f *statusFlags) fromAPI(ctx context.Context) (report status.Report, err error) {
	ctx, cancel := context.WithTimeout(ctx, statusTimeout)
	defer cancel()
	standby, other, err := f.sites(ctx)
	if err != nil {
		return report, err
	}
	// PROD is asked first, so that the RPO is not stale by the wait for it.
	var prod status.Report
	if other != "" {
		asking, cancel := context.WithTimeout(ctx, prodTimeout)
		defer cancel()
		_ = f.call(asking, http.MethodGet, other, "/status", nil, &prod) // DR's own report says that PROD is silent.
	}
	path := fmt.Sprintf("/status%s&target=%.3fs", f.query(), float64(f.target))
	if err = f.call(ctx, http.MethodGet, standby, path, nil, &report); err != nil {
		return report, err
	}
	if report.Corroborate(&prod); f.stream == "" {
		report.AddUnfollowed(&prod)
	}
	return report, nil
}
