package main

import (
	"errors"
	"io"
	"net/http"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/lifeboat-dr/lifeboat/internal/units"
	"github.com/lifeboat-dr/lifeboat/recovery"
)

type verifyFlags struct {
	operation
	repair, last bool
	rate         units.Rate
	settle       time.Duration
	direct       recovery.Comparison
}

func verifyCommand() *cobra.Command {
	var v verifyFlags
	cmd := &cobra.Command{
		Use: "verify", Short: "Prove that the standby equals PROD, or repair it", Args: cobra.NoArgs,
		Example: "  lifeboat verify\n  lifeboat verify --repair\n  lifeboat verify --method count --prod-mongo URI --dr-mongo URI",
		RunE:    func(cmd *cobra.Command, _ []string) error { return v.run(cmd) },
	}
	flags := cmd.Flags()
	flags.BoolVar(&v.repair, "repair", false, "send again what differs, and start a stream that has lost its place")
	flags.BoolVar(&v.order.Adopt, "adopt", false, "let the repair take over collections on the standby that lifeboat did not make")
	flags.BoolVar(&v.last, "last", false, "show the last verdict, and compare nothing")
	flags.StringVar(&v.order.Method, "method", "checksum", "checksum, keys, count, sample or newest")
	flags.IntVar(&v.order.Sample, "sample", 0, "documents of each collection for --method sample (default 100)")
	flags.StringVar(&v.order.Field, "field", "", "the `field` that --method newest goes by (default _id)")
	flags.StringSliceVar(&v.order.Namespaces, "namespaces", nil, "compare only these `globs`, such as shop.orders")
	flags.Var(&v.rate, "rate", "the most to read from PROD, such as 50MB/s")
	flags.StringVar(&v.direct.Prod, "prod-mongo", "", "with --dr-mongo: compare these two `URI`s directly, with no stream")
	flags.StringVar(&v.direct.DR, "dr-mongo", "", "the other `URI`")
	flags.DurationVar(&v.settle, "settle", 5*time.Second, "for two URIs: how long a difference must last to count; more than DR's lag")
	v.declare(cmd)
	return cmd
}

func (v *verifyFlags) run(cmd *cobra.Command) error {
	v.order.BytesPerSecond = int64(v.rate)
	switch direct := v.direct.Prod != ""; {
	case v.last && (v.repair || direct), v.repair && direct:
		return errors.New("give only one of --repair, --last and --prod-mongo; a repair needs the stream")
	case v.order.Adopt && !v.repair:
		return errors.New("--adopt goes with --repair")
	case direct:
		return v.compare(cmd)
	}
	if err := v.atStandby(cmd.Context()); err != nil {
		return err
	}
	switch {
	case v.repair:
		return v.perform(cmd, recovery.Repair)
	case !v.last:
		v.yes = true
		return v.perform(cmd, recovery.Verify)
	}
	var verdicts []recovery.Verdict
	if err := v.call(cmd.Context(), http.MethodGet, v.site, "/verification"+v.query(), nil, &verdicts); err != nil {
		return err
	}
	return v.reportVerdicts(cmd, verdicts, verdicts)
}

func (v *verifyFlags) compare(cmd *cobra.Command) error {
	v.direct.Check, v.direct.SettleSeconds = v.order.Check, v.settle.Seconds()
	shown := progressLines{out: cmd.ErrOrStderr(), at: time.Now()}
	verdict, err := v.direct.Run(cmd.Context(), shown.note)
	if err != nil {
		return err
	}
	return v.reportVerdicts(cmd, verdict, []recovery.Verdict{verdict})
}

func (v *verifyFlags) reportVerdicts(cmd *cobra.Command, result any, verdicts []recovery.Verdict) error {
	err := v.print(cmd, result, func(w io.Writer) {
		for _, verdict := range verdicts {
			if verdict.Ended.IsZero() {
				writeLine(w, "%s %s: never verified", verdict.Sink, verdict.Stream)
			} else {
				writeVerdict(w, &verdict)
			}
		}
	})
	if err == nil && slices.ContainsFunc(verdicts, func(verdict recovery.Verdict) bool { return !verdict.Equal }) {
		return errUnfavourable
	}
	return err
}
