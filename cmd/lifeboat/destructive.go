package main

import (
	"fmt"
	"io"
	"net/http"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/lifeboat-dr/lifeboat/recovery"
)

func destructiveCommand() *cobra.Command {
	var (
		o     operator
		since time.Duration
	)
	cmd := &cobra.Command{
		Use: "destructive", Short: "List the drops and mass deletes in the stream, to choose a time for failover --at", Args: cobra.NoArgs,
		Example: "  lifeboat destructive --since 6h",
		RunE: func(cmd *cobra.Command, _ []string) error {
			standby, _, err := o.sites(cmd.Context())
			if err != nil {
				return err
			}
			var found []recovery.Destruction
			if err := o.call(cmd.Context(), http.MethodGet, standby, "/destructive"+o.query()+"&since="+since.Round(time.Second).String(), nil, &found); err != nil {
				return err
			}
			return o.print(cmd, found, func(w io.Writer) { writeDestructive(w, found) })
		},
	}
	cmd.Flags().DurationVar(&since, "since", time.Hour, "how far to look back among the changes that are applied already; those that are not are always listed")
	o.declare(cmd)
	return cmd
}

func writeDestructive(w io.Writer, found []recovery.Destruction) {
	if len(found) == 0 {
		writeLine(w, "Kafka DR holds no drop, rename or mass delete from that time.")
		return
	}
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "WHEN\tWHAT\tNAMESPACE\tTO AVOID IT")
	for _, d := range found {
		avoid := "lifeboat failover --at " + d.Before.String()
		if d.Applied {
			avoid = "too late: " + d.Sink + " has applied it"
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\n", instant(d.At.Wall()), printable(d.What), printable(string(d.Namespace)), printable(avoid))
	}
	table.Flush()
}
