package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/lifeboat-dr/lifeboat/connect/client"
	"github.com/lifeboat-dr/lifeboat/connect/config"
	"github.com/lifeboat-dr/lifeboat/internal/properties"
	"github.com/lifeboat-dr/lifeboat/recovery/setup"
	"github.com/lifeboat-dr/lifeboat/recovery/status"
	"github.com/lifeboat-dr/lifeboat/sink"
	"github.com/lifeboat-dr/lifeboat/source"
)

const (
	setupPoll = 250 * time.Millisecond
	// hiccup is how long a hop may stand still, as all do while they start, before that is worth a line.
	hiccup = 5 * time.Second
)

type setupFlags struct {
	operator
	prodMongo, drMongo, prodKafka    string
	include, exclude                 []string
	sourceFile, mirrorFile, sinkFile string
	update, noWait                   bool
	patience                         time.Duration
}

func setupCommand() *cobra.Command {
	var f setupFlags
	cmd := &cobra.Command{
		Use: "setup", Short: "Create a stream's connectors, and follow the first copy until DR is protected", Args: cobra.NoArgs,
		Long: "Creates the source, the mirror and the sink, and follows the first copy until DR is protected.\n" +
			"Without --prod, both ends run at the API in --dr and share its Kafka, so there is no mirror.\n\n" +
			"It is safe to run again: it keeps the connectors that exist, and restarts those that have failed.\n" +
			"Exits 0 when DR is protected, 2 when the stream has stopped or stands still, and 1 on any other error.",
		Example: "  lifeboat setup --prod-mongo mongodb://mongo.prod.example.com --dr-mongo mongodb://mongo.dr.example.com\n" +
			"  LIFEBOAT_PROD_MONGO=\"$PROD_MONGO\" LIFEBOAT_DR_MONGO=\"$DR_MONGO\" lifeboat setup --prod \"$PROD_API\" --dr \"$DR_API\"",
		RunE: func(cmd *cobra.Command, _ []string) error { return f.run(cmd) },
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.StringVar(&f.prodMongo, "prod-mongo", "", "connection `URI` of MongoDB PROD; set it in the environment if it holds a password")
	flags.StringVar(&f.drMongo, "dr-mongo", "", "connection `URI` of MongoDB DR, likewise")
	flags.StringSliceVar(&f.include, "include", nil, "replicate only these `globs`, such as shop,billing.invoices")
	flags.StringSliceVar(&f.exclude, "exclude", nil, "`globs` to leave out")
	flags.StringVar(&f.prodKafka, "prod-kafka", "", "PROD's `brokers` as the DR site reaches them, if not as PROD's API does")
	flags.StringVar(&f.sourceFile, "source-config", "", "properties `file` with more keys for the source")
	flags.StringVar(&f.mirrorFile, "mirror-config", "", "properties `file` with more keys for the mirror")
	flags.StringVar(&f.sinkFile, "sink-config", "", "properties `file` with more keys for the sink")
	flags.BoolVar(&f.update, "update", false, "set the keys that are given, passwords too, on connectors that exist")
	flags.BoolVar(&f.noWait, "no-wait", false, "end once the connectors exist")
	flags.DurationVar(&f.patience, "patience", time.Minute, "how long to wait for an API that is not up, or a stream that stands still")
	f.dr.URLs = []string{client.DefaultURL}
	f.declare(cmd)
	flags.Lookup("stream").Usage = "`NAME` of the source, beside NAME-mirror and NAME-sink; the default is source, mirror and sink"
	return cmd
}

func (f *setupFlags) run(cmd *cobra.Command) error {
	ctx, log := cmd.Context(), cmd.ErrOrStderr()
	request, err := f.request()
	if err != nil {
		return err
	}
	if len(f.prod.URLs) > 0 && !cmd.Flags().Changed("dr") {
		return errors.New("--prod is for two sites, so name the DR site's API with --dr too")
	}
	dr, err := f.survey(ctx, log, "--dr", f.dr)
	prod := dr
	if err == nil && len(f.prod.URLs) > 0 {
		prod, err = f.survey(ctx, log, "--prod", f.prod)
	}
	if err != nil {
		return err
	}
	steps, err := setup.Plan(ctx, prod, dr, request)
	if err != nil {
		return fmt.Errorf("nothing was changed: %w", err)
	}
	for _, step := range steps {
		did, err := step.Apply(ctx)
		if err != nil {
			return err
		}
		writeLine(log, "%s.", did)
		for _, warning := range step.Warnings {
			writeLine(log, "Note: %s", warning)
		}
	}
	if prod == dr {
		writeLine(log, "Both ends share one site's Kafka, so there is no mirror. For a DR that outlives this site, see --prod.")
	}
	if f.noWait {
		return nil
	}
	_, _, f.stream = request.Names()
	return f.follow(cmd)
}

func (f *setupFlags) request() (r setup.Request, err error) {
	r.Name, r.Update = f.stream, f.update
	if f.patience <= 0 {
		return r, errors.New("--patience must be above 0")
	}
	var failures [3]error
	r.Source, failures[0] = keysOf("--source-config", f.sourceFile, config.Values{
		source.URI.Name(): f.prodMongo, source.Include.Name(): strings.Join(f.include, ","), source.Exclude.Name(): strings.Join(f.exclude, ","),
	})
	r.Mirror, failures[1] = keysOf("--mirror-config", f.mirrorFile, config.Values{"source.cluster.bootstrap.servers": f.prodKafka})
	r.Sink, failures[2] = keysOf("--sink-config", f.sinkFile, config.Values{sink.URI.Name(): f.drMongo})
	if err = errors.Join(failures[:]...); err == nil && (r.Source[source.URI.Name()] == "" || r.Sink[sink.URI.Name()] == "") {
		err = errors.New("give both connection strings: --prod-mongo and --dr-mongo, or LIFEBOAT_PROD_MONGO and LIFEBOAT_DR_MONGO")
	}
	return r, err
}

// keysOf reads the file, if there is one, and lays the flags that are set over it.
func keysOf(flag, path string, flags config.Values) (keys config.Values, err error) {
	keys = config.Values{}
	if path != "" {
		if keys, err = properties.Read(path); err != nil {
			return nil, fmt.Errorf("%s: %w", flag, err)
		}
	}
	for key, value := range flags {
		if value = strings.TrimSpace(value); value != "" {
			keys[key] = value
		}
	}
	return keys, nil
}

// survey waits for an API that was started a moment ago.
func (f *setupFlags) survey(ctx context.Context, log io.Writer, flag string, options client.Options) (*setup.Site, error) {
	api, err := client.New(options)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", flag, err)
	}
	began := time.Now()
	shown := progressLines{out: log, at: began}
	for ; ; time.Sleep(setupPoll) {
		site, err := setup.Survey(ctx, api)
		switch {
		case err == nil:
			return site, nil
		case !errors.Is(err, syscall.ECONNREFUSED) && client.Status(err) != http.StatusServiceUnavailable:
			return nil, fmt.Errorf("%s: %w", flag, err)
		case time.Since(began) > f.patience:
			return nil, fmt.Errorf("%w; start `lifeboat standalone` or `lifeboat api` there, or name another API with %s", err, flag)
		}
		shown.note(config.Redact("Waiting for the API: " + err.Error()))
	}
}

// follow shows the stream's status until DR is protected, or waiting cannot help.
func (f *setupFlags) follow(cmd *cobra.Command) error {
	ctx, moving := cmd.Context(), time.Now()
	shown := progressLines{out: cmd.ErrOrStderr(), at: moving}
	for ; ; time.Sleep(setupPoll) {
		report, err := (&statusFlags{operator: f.operator}).fromAPI(ctx)
		patient := time.Since(moving) < f.patience
		switch {
		case ctx.Err() != nil:
			return errors.New("the connectors go on; run this again to follow them")
		case err != nil && patient:
			continue
		case err != nil:
			return fmt.Errorf("the connectors exist, but their status is not to be had: %w", err)
		}
		switch report.State {
		case status.Starting, status.Copying, status.Repairing, status.Torn, status.Behind:
			moving = time.Now()
		case status.Stalled, status.Unreachable, status.Unknown:
			if !patient {
				return f.conclude(cmd, &report)
			}
			if time.Since(moving) < hiccup {
				continue
			}
		default:
			return f.conclude(cmd, &report)
		}
		shown.note(report.Detail)
	}
}

func (f *setupFlags) conclude(cmd *cobra.Command, report *status.Report) error {
	if err := f.print(cmd, report, report.Print); err != nil || report.Healthy {
		return err
	}
	writeLine(cmd.ErrOrStderr(), "The connectors stay. Clear the cause and run this again, with --update if a URI, a password or a key was wrong.")
	return errUnfavourable
}
