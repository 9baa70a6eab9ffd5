package main

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/lifeboat-dr/lifeboat/internal/mongodb"
	"github.com/lifeboat-dr/lifeboat/recovery/plan"
)

type planFlags struct {
	operator
	figures plan.Figures
	uri     string
	measure bool
}

func planCommand() *cobra.Command {
	var f planFlags
	cmd := &cobra.Command{
		Use: "plan", Short: "Size the oplog, Kafka's disks and partitions, and the link", Args: cobra.NoArgs,
		Long: "Works from the figures given. --measure takes the rest from a running stream, and --prod-mongo from a MongoDB that has none yet.",
		Example: "  lifeboat plan --oplog-size 100GB --change-rate 5GB/h\n" +
			"  lifeboat plan --measure --dr http://127.0.0.1:8084 --bandwidth 100Mbit/s",
		RunE: func(cmd *cobra.Command, _ []string) error {
			ctx, cancel := context.WithTimeout(cmd.Context(), 2*time.Minute)
			defer cancel()
			made, err := f.make(ctx)
			if err != nil {
				return err
			}
			return f.print(cmd, made, made.Print)
		},
	}
	f.figures.Declare(cmd.Flags())
	cmd.Flags().BoolVar(&f.measure, "measure", false, "take the figures that are not given from the stream at --dr")
	cmd.Flags().StringVar(&f.uri, "prod-mongo", "", "connection `URI` of a MongoDB PROD to take the oplog's and the data's figures from")
	f.declare(cmd)
	return cmd
}

func (f *planFlags) make(ctx context.Context) (*plan.Plan, error) {
	figures := f.figures
	if uri := strings.TrimSpace(f.uri); uri != "" {
		measured, err := measureMongo(ctx, uri)
		if err != nil {
			return nil, fmt.Errorf("--prod-mongo: %w", err)
		}
		figures = figures.Or(measured)
	}
	// With nothing else to go by, a site that is named is meant to be measured.
	if f.measure || len(f.dr.URLs) > 0 && figures.Empty() {
		standby, _, err := f.sites(ctx)
		if err != nil {
			return nil, err
		}
		var live plan.Plan
		if err := f.call(ctx, http.MethodGet, standby, "/plan"+f.query()+"&measure=true", nil, &live); err != nil {
			return nil, err
		}
		figures = figures.Or(live.Figures)
	}
	return plan.Make(figures)
}

func measureMongo(ctx context.Context, uri string) (plan.Figures, error) {
	client, err := mongodb.Connect(ctx, uri)
	if err != nil {
		return plan.Figures{}, err
	}
	defer client.Close()
	return plan.MeasureMongo(ctx, client)
}
