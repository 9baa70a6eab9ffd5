package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/lifeboat-dr/lifeboat/connect/client"
	"github.com/lifeboat-dr/lifeboat/recovery"
)

func historyCommand() *cobra.Command {
	var (
		o   operator
		uri string
	)
	cmd := &cobra.Command{
		Use: "history", Short: "List the recovery operations of both sites: what, when and by whom", Args: cobra.NoArgs,
		Example: "  lifeboat history --prod \"$PROD_API\" --dr \"$DR_API\"",
		RunE: func(cmd *cobra.Command, _ []string) error {
			history, err := readHistory(cmd.Context(), &o, strings.TrimSpace(uri))
			if err != nil {
				return err
			}
			return o.print(cmd, history, func(w io.Writer) { writeHistory(w, history) })
		},
	}
	cmd.Flags().StringVar(&uri, "dr-mongo", "", "`URI` of the standby, to read the record there if no API is given")
	o.declare(cmd)
	return cmd
}

func readHistory(ctx context.Context, o *operator, uri string) (recovery.History, error) {
	history := recovery.History{Operations: []recovery.Operation{}}
	if uri != "" && len(o.dr.URLs) == 0 {
		stored, err := recovery.ReadHistory(ctx, uri)
		history.Add(stored...)
		return history, err
	}
	if _, _, err := o.sites(ctx); err != nil {
		return history, err
	}
	var silent []error
	for site := range o.clients {
		var part recovery.History
		bounded, cancel := context.WithTimeout(ctx, 20*time.Second)
		if err := o.call(bounded, http.MethodGet, site, "/operations", nil, &part); err != nil {
			silent, part.Warnings = append(silent, err), []string{fmt.Sprintf("the record at %s is missing: %v", site, err)}
		}
		cancel()
		history.Add(part.Operations...)
		history.Warnings = append(history.Warnings, part.Warnings...)
	}
	if len(silent) == len(o.clients) {
		return history, errors.Join(silent...)
	}
	return history, nil
}

func writeHistory(w io.Writer, history recovery.History) {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "STARTED\tID\tOPERATION\tSTATE\tBY\tSTREAMS")
	notes := history.Warnings
	for _, op := range history.Operations {
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\t%s\n", instant(op.Started), op.ID, op.Kind, op.State, printable(op.By), strings.Join(op.Streams, ", "))
		if op.Fence != nil {
			notes = append(notes, op.ID+": "+describeFence(op.Fence))
		}
		if op.Error != "" {
			notes = append(notes, op.ID+": "+op.Error)
		}
	}
	table.Flush()
	for _, note := range notes {
		writeLine(w, "%s", note)
	}
}

func cancelCommand() *cobra.Command {
	var o operator
	cmd := &cobra.Command{
		Use: "cancel ID", Short: "End a running operation; running it again goes on from there", Args: cobra.ExactArgs(1),
		Example: "  lifeboat cancel ID    # as lifeboat history shows it",
		RunE: func(cmd *cobra.Command, args []string) error {
			standby, other, err := o.sites(cmd.Context())
			if err != nil {
				return err
			}
			var op recovery.Operation
			err = o.call(cmd.Context(), http.MethodDelete, standby, operationPath(args[0]), nil, &op)
			if client.Status(err) == http.StatusNotFound && other != "" {
				err = o.call(cmd.Context(), http.MethodDelete, other, operationPath(args[0]), nil, &op)
			}
			if err != nil {
				return err
			}
			return o.print(cmd, op, func(w io.Writer) {
				writeFindings(w, &op)
				writeLine(w, "%s %s: %s", op.Kind, op.ID, op.State)
			})
		},
	}
	o.declare(cmd)
	return cmd
}
