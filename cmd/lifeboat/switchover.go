package main

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/lifeboat-dr/lifeboat/connect/client"
	"github.com/lifeboat-dr/lifeboat/recovery"
)

func switchoverCommand() *cobra.Command {
	var (
		o       operation
		to      string
		timeout time.Duration
	)
	cmd := &cobra.Command{
		Use: "switchover", Short: "Swap PROD and the standby, with both sites up, losing nothing", Args: cobra.NoArgs,
		Example: "  lifeboat switchover\n  lifeboat switchover --to prod --yes",
		RunE: func(cmd *cobra.Command, _ []string) error {
			if timeout <= 0 {
				return errors.New("--timeout must be above 0")
			}
			o.order.TimeoutSeconds = timeout.Seconds()
			if _, err := o.atPromoted(cmd.Context()); err != nil {
				return err
			}
			if err := o.aim(to); err != nil {
				return err
			}
			return o.perform(cmd, recovery.Switchover)
		},
	}
	cmd.Flags().StringVar(&to, "to", "", "dr or prod: the `site` that is to take writes, so that a repeat changes nothing; the default is the standby's")
	cmd.Flags().DurationVar(&timeout, "timeout", 30*time.Second, "how long writes may be blocked before PROD gets them back")
	o.declareMirror(cmd)
	o.declare(cmd)
	return cmd
}

// aim picks the site that --to names.
func (o *operation) aim(to string) error {
	options, known := map[string]client.Options{"dr": o.dr, "prod": o.prod}[strings.ToLower(strings.TrimSpace(to))]
	if strings.TrimSpace(to) == "" {
		return nil
	}
	if !known || len(options.URLs) == 0 {
		return fmt.Errorf("--to must be dr or prod, and that site's API must be given; it is %q", to)
	}
	wanted, err := o.add("--to", options)
	if wanted != o.site {
		o.site, o.other = wanted, o.site
	}
	return err
}
