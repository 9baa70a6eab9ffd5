package main

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/lifeboat-dr/lifeboat/connect/client"
	"github.com/lifeboat-dr/lifeboat/recovery"
)

func failoverCommand() *cobra.Command {
	var (
		o   operation
		uri string
	)
	cmd := &cobra.Command{
		Use: "failover", Short: "Promote the standby, with PROD gone", Args: cobra.NoArgs,
		Example: "  lifeboat failover --dry-run\n  lifeboat failover\n  lifeboat failover --at 1767225600:4\n  lifeboat failover --dr-mongo URI",
		RunE: func(cmd *cobra.Command, _ []string) error {
			if len(o.dr.URLs) == 0 && uri != "" {
				return failoverAlone(cmd, &o, uri)
			}
			if err := o.atStandby(cmd.Context()); err != nil {
				return err
			}
			switch err := o.reach(cmd.Context()); {
			case err == nil:
				return o.perform(cmd, recovery.Failover)
			case uri == "":
				return fmt.Errorf("%w; if it or its Kafka is down, give the standby's MongoDB with --dr-mongo URI", err)
			}
			return failoverAlone(cmd, &o, uri)
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&o.order.At, "at", "", "stop at this `time` (SECONDS:COUNTER or RFC 3339), or latest; a delayed standby demands it")
	flags.BoolVar(&o.order.Force, "force", false, "promote a standby that is not ready")
	flags.BoolVar(&o.order.KeepWritable, "keep-prod-writable", false, "do not block writes on the old PROD, which still serves other databases")
	flags.StringVar(&uri, "dr-mongo", "", "`URI` of the standby, to promote it from its checkpoint if its site's API does not answer")
	o.declare(cmd)
	return cmd
}

// reach says why the site's API cannot serve. A refusal is an answer, and no reason to go round it.
func (o *operation) reach(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	err := o.call(ctx, http.MethodGet, o.site, "/streams", nil, nil)
	if status := client.Status(err); err == nil || status != 0 && status < http.StatusInternalServerError {
		return nil
	}
	return fmt.Errorf("the standby's API does not answer: %w", err)
}

// viaMongo stands for the site of a failover that uses no API.
const viaMongo = "the MongoDB of --dr-mongo"

func failoverAlone(cmd *cobra.Command, o *operation, uri string) (err error) {
	prod := o.clients[o.other]
	if o.clients == nil && len(o.prod.URLs) > 0 {
		if prod, err = client.New(o.prod); err != nil {
			return fmt.Errorf("--prod: %w", err)
		}
	}
	o.site = viaMongo
	if err := o.fill(); err != nil {
		return err
	}
	alone := func(dryRun bool) func() (recovery.Operation, error) {
		return func() (recovery.Operation, error) {
			order := o.order
			order.DryRun = dryRun
			return recovery.FailoverAlone(cmd.Context(), strings.TrimSpace(uri), order, prod)
		}
	}
	return o.confirmed(cmd, alone(true), alone(false))
}

func reinstateCommand() *cobra.Command {
	var o operation
	cmd := &cobra.Command{
		Use: "reinstate", Short: "Take a promotion back: PROD gets its writes, and the standby loses its own", Args: cobra.NoArgs,
		Example: "  lifeboat reinstate --dry-run\n  lifeboat reinstate",
		RunE: func(cmd *cobra.Command, _ []string) error {
			if _, err := o.atPromoted(cmd.Context()); err != nil {
				return err
			}
			return o.perform(cmd, recovery.Reinstate)
		},
	}
	o.declare(cmd)
	return cmd
}
