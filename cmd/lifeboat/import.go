package main

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/lifeboat-dr/lifeboat/connect/client"
	"github.com/lifeboat-dr/lifeboat/connect/config"
	"github.com/lifeboat-dr/lifeboat/connect/takeover"
	"github.com/lifeboat-dr/lifeboat/internal/properties"
)

// importer holds the flags of import.
type importer struct {
	output      operator
	from, to    client.Options
	workerFile  string
	set         []string
	dryRun, yes bool
}

// importReport is what import prints.
type importReport struct {
	Connectors []takeover.Move `json:"connectors"`
}

func importCommand() *cobra.Command {
	i := importer{to: client.Options{URLs: []string{client.DefaultURL}}}
	cmd := &cobra.Command{
		Use: "import [CONNECTOR...]", Short: "Take connectors over from a running Kafka Connect, to go on where they stop",
		Long: "Takes the named connectors, or all. Each is stopped in Kafka Connect and started here with its offsets.\n" +
			"If one is refused, nothing is changed. Safe to run again. Exits 2 if one is refused or fails.",
		Example: "  lifeboat import --from http://connect:8083 --worker-config connect-distributed.properties --dry-run",
		RunE:    i.run,
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.BoolVar(&i.dryRun, "dry-run", false, "show the steps and any objection, and change nothing")
	flags.BoolVarP(&i.yes, "yes", "y", false, "do not ask before changing something")
	flags.StringVar(&i.workerFile, "worker-config", "", "properties `file` of Kafka Connect's workers, for the converters that connectors do not name")
	flags.StringArrayVar(&i.set, "set", nil, "`KEY=VALUE` to change in each connector on the way; KEY= removes one")
	i.from.Declare(flags, "from", "Kafka Connect's REST API")
	i.to.Declare(flags, "api", "the site's API")
	flags.BoolVar(&i.output.json, "json", false, "print the result as JSON")
	return cmd
}

func (i *importer) order(names []string) (order takeover.Order, err error) {
	order = takeover.Order{Names: names, Classes: connectors, Set: config.Values{}}
	if len(i.from.URLs) == 0 {
		return order, errors.New("name Kafka Connect's REST API with --from, such as --from http://connect:8083")
	}
	if order.From.Client, err = client.New(i.from); err != nil {
		return order, fmt.Errorf("--from: %w", err)
	}
	if order.To.Client, err = client.New(i.to); err != nil {
		return order, fmt.Errorf("--api: %w", err)
	}
	for _, change := range i.set {
		key, value, found := strings.Cut(change, "=")
		if !found {
			return order, errors.New("--set takes KEY=VALUE, or KEY= to remove a key")
		}
		order.Set[strings.TrimSpace(key)] = value
	}
	if i.workerFile != "" {
		if order.Worker, err = properties.Read(i.workerFile); err != nil {
			return order, fmt.Errorf("--worker-config: %w", err)
		}
	}
	return order, nil
}

func (i *importer) run(cmd *cobra.Command, names []string) error {
	order, err := i.order(names)
	if err != nil {
		return err
	}
	var report importReport
	if report.Connectors, err = order.Plan(cmd.Context()); err != nil {
		return err
	}
	if !i.dryRun && report.has(takeover.Planned) && !report.has(takeover.Refused) {
		if !i.yes {
			report.print(cmd.ErrOrStderr())
			if err := confirm(cmd); err != nil {
				return err
			}
		}
		order.Run(cmd.Context(), report.Connectors, func(line string) { fmt.Fprintln(cmd.ErrOrStderr(), line) })
	}
	if err := i.output.print(cmd, report, report.print); err != nil || !report.has(takeover.Refused) && !report.has(takeover.Failed) {
		return err
	}
	return errUnfavourable
}

func (r importReport) has(outcome takeover.Outcome) bool {
	return slices.ContainsFunc(r.Connectors, func(m takeover.Move) bool { return m.Outcome == outcome })
}

func (r importReport) print(out io.Writer) {
	for _, m := range r.Connectors {
		fmt.Fprintf(out, "%q (%s): %s", m.Name, m.Class, m.Outcome)
		switch m.Outcome {
		case takeover.Planned:
			fmt.Fprintf(out, ": stop it in Kafka Connect, copy its last offsets (%d are stored now), and have it %s here", m.Offsets, m.State)
		case takeover.Moved:
			fmt.Fprintf(out, " with %d offsets, and %s here", m.Offsets, m.State)
		case takeover.Already:
			fmt.Fprintf(out, ", and %s here", m.State)
		}
		fmt.Fprintln(out)
		for _, problem := range m.Problems {
			fmt.Fprintln(out, "  problem:", strings.ReplaceAll(problem, "\n", "\n           "))
		}
		for _, warning := range m.Warnings {
			fmt.Fprintln(out, "  warning:", warning)
		}
	}
	if len(r.Connectors) == 0 {
		fmt.Fprintln(out, "Kafka Connect has no connectors.")
	} else if r.has(takeover.Refused) {
		fmt.Fprintln(out, "Nothing was changed. Correct the problems, with --set if need be, or name only the other connectors.")
	}
}
