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
	// Without --prod, the DR API asks its peer.
	path := fmt.Sprintf("/doctor%s&%s&both=%t", o.query(), goal.Query(), other == "")
	if err := o.call(ctx, http.MethodGet, standby, path, nil, &dr); err != nil || other == "" {
		return dr, err
	}
	// --stream may name a sink, which PROD does not know.
	var prod doctor.Report
	err = o.call(ctx, http.MethodGet, other, "/doctor?"+goal.Query(), nil, &prod)
	return doctor.Compare(dr, prod, err), nil
}
