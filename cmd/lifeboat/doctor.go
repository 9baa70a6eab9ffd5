package main

import (
	"context"
	"fmt"
	"net/http"
	"time"

	"github.com/spf13/cobra"

	"github.com/lifeboat-dr/lifeboat/recovery/doctor"
	"github.com/lifeboat-dr/lifeboat/recovery/plan"
)

func doctorCommand() *cobra.Command {
	var (
		sites operator
		goal  plan.Goal
	)
	cmd := &cobra.Command{
		Use: "doctor", Short: "Check a deployment for what would hurt in an outage, with a fix for each finding", Args: cobra.NoArgs,
		Long:    "Changes nothing. Exits 2 if a finding is a problem; warnings do not count.",
		Example: "  lifeboat doctor --prod http://127.0.0.1:8083 --dr http://127.0.0.1:8084 --outage 24h",
		RunE: func(cmd *cobra.Command, _ []string) error {
			report, err := examine(cmd.Context(), &sites, goal)
			if err == nil {
				err = sites.print(cmd, report, report.Print)
			}
			if err == nil && !report.Sound {
				return errUnfavourable
			}
			return err
		},
	}
	sites.declare(cmd)
	goal.Declare(cmd.Flags())
	return cmd
}

func examine(ctx context.Context, o *operator, goal plan.Goal) (dr doctor.Report, err error) {
	if err := goal.Check(); err != nil {
		return dr, err
	}
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	standby, other, err := o.sites(ctx)
	if err != nil {
		return dr, err
	}
	query := fmt.Sprintf("outage=%.3fs&safety-factor=%v", float64(goal.Outage), goal.Safety)
	if err := o.call(ctx, http.MethodGet, standby, "/doctor"+o.query()+"&"+query, nil, &dr); err != nil {
		return dr, err
	}
	var prod doctor.Report
	if other != "" {
		// --stream may name a sink, which PROD does not know.
		err = o.call(ctx, http.MethodGet, other, "/doctor?"+query, nil, &prod)
	}
	return doctor.Compare(dr, prod, err), nil
}
