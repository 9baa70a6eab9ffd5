package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"os/user"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/lifeboat-dr/lifeboat/connect/client"
	"github.com/lifeboat-dr/lifeboat/internal/properties"
	"github.com/lifeboat-dr/lifeboat/recovery"
)

// operation is a command that has a site's API run a recovery operation.
type operation struct {
	operator
	order          recovery.Order
	yes, lendToken bool
	mirrorFile     string
	// site runs the operation, and other is its peer, if that was named.
	site, other string
}

func (o *operation) declare(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.BoolVar(&o.order.DryRun, "dry-run", false, "show the steps and any objection, and change nothing")
	flags.BoolVarP(&o.yes, "yes", "y", false, "do not ask before changing something")
	flags.BoolVar(&o.lendToken, "lend-token", false,
		"let the API that runs the operation use your token for the other site; not needed if it was started with --peer")
	o.operator.declare(cmd)
}

func (o *operation) declareMirror(cmd *cobra.Command) {
	cmd.Flags().StringVar(&o.mirrorFile, "mirror-config", "",
		"properties `file` with keys for the reversed mirror, such as source.cluster.bootstrap.servers or its credentials")
}

// atStandby aims the operation at the site that follows the other.
func (o *operation) atStandby(ctx context.Context) (err error) {
	o.site, o.other, err = o.sites(ctx)
	return err
}

// atPromoted aims it at the site whose standby is promoted, if there is one, and otherwise as atStandby does.
func (o *operation) atPromoted(ctx context.Context) (found bool, err error) {
	if err := o.atStandby(ctx); err != nil {
		return false, err
	}
	if o.other != "" && o.hasStream(ctx, o.other, recovery.Summary.Halted) {
		o.site, o.other = o.other, o.site
		return true, nil
	}
	return o.hasStream(ctx, o.site, recovery.Summary.Halted), nil
}

// fill completes the order from the flags.
func (o *operation) fill() (err error) {
	o.order.Stream, o.order.Peer = o.stream, o.other
	if account, err := user.Current(); err == nil {
		host, _ := os.Hostname() // The name alone will do.
		o.order.By = account.Username + "@" + host
	}
	if o.mirrorFile != "" {
		if o.order.Mirror, err = properties.Read(o.mirrorFile); err != nil {
			return fmt.Errorf("--mirror-config: %w", err)
		}
	}
	if o.lendToken && o.other != "" {
		o.order.PeerToken = o.clients[o.other].Token()
	}
	return nil
}

func (o *operation) start(ctx context.Context, kind recovery.Kind, dryRun bool) (op recovery.Operation, err error) {
	order := o.order
	order.DryRun = dryRun
	err = o.call(ctx, http.MethodPost, o.site, "/"+string(kind), order, &op)
	return op, err
}

// perform shows the plan, asks, and runs the operation to its end.
func (o *operation) perform(cmd *cobra.Command, kind recovery.Kind) error {
	if err := o.fill(); err != nil {
		return err
	}
	return o.confirmed(cmd,
		func() (recovery.Operation, error) { return o.start(cmd.Context(), kind, true) },
		func() (recovery.Operation, error) { return o.complete(cmd, kind) })
}

func (o *operation) confirmed(cmd *cobra.Command, rehearse, do func() (recovery.Operation, error)) error {
	if o.order.DryRun || !o.yes {
		plan, err := rehearse()
		if err != nil {
			return err
		}
		if o.order.DryRun || plan.State != recovery.Succeeded || len(plan.Steps) == 0 {
			return o.report(cmd, &plan)
		}
		if err := o.ask(cmd, &plan); err != nil {
			return err
		}
	}
	op, err := do()
	if err != nil {
		return err
	}
	return o.report(cmd, &op)
}

func (o *operation) ask(cmd *cobra.Command, plan *recovery.Operation) error {
	out := cmd.ErrOrStderr()
	fmt.Fprintf(out, "The %s of %s, run at %s, will:\n", plan.Kind, strings.Join(plan.Streams, ", "), o.site)
	writeSteps(out, plan)
	writeFindings(out, plan)
	o.writeNext(out, plan)
	return confirm(cmd)
}

// confirm asks whether to go on, and returns an error unless the answer is yes.
func confirm(cmd *cobra.Command) error {
	out := cmd.ErrOrStderr()
	fmt.Fprint(out, "Go on? [y/N] ")
	answers := make(chan string, 1)
	go func() {
		line, _ := bufio.NewReader(cmd.InOrStdin()).ReadString('\n') // No answer is a no.
		answers <- strings.ToLower(strings.Trim(line, "\ufeff \t\r\n"))
	}()
	select {
	case answer := <-answers:
		if answer == "y" || answer == "yes" {
			return nil
		}
	case <-cmd.Context().Done():
	}
	fmt.Fprintln(out)
	return errors.New("nothing was changed; answer yes, or give --yes")
}

// complete starts the operation and follows it, through a short absence of the API.
func (o *operation) complete(cmd *cobra.Command, kind recovery.Kind) (recovery.Operation, error) {
	ctx := cmd.Context()
	op, err := o.start(ctx, kind, false)
	shown, heard := progressLines{out: cmd.ErrOrStderr()}, time.Now()
	for err == nil && op.State == recovery.Running {
		shown.show(&op)
		var next recovery.Operation
		switch failure := o.call(ctx, http.MethodGet, o.site, operationPath(op.ID)+"?wait=200ms", nil, &next); {
		case failure == nil:
			op, heard = next, time.Now()
		case ctx.Err() != nil:
			err = fmt.Errorf("%s %s goes on at %s; run %s to follow it, or `lifeboat cancel %[2]s`", kind, op.ID, o.site, o.repeat(kind))
		case time.Since(heard) > 30*time.Second || client.Status(failure) == http.StatusNotFound:
			err = fmt.Errorf("lost sight of %s %s; `lifeboat history` shows how it ended, and running %s finishes it: %w", kind, op.ID, o.repeat(kind), failure)
		default:
			time.Sleep(200 * time.Millisecond)
		}
	}
	if err == nil {
		shown.show(&op)
	}
	return op, err
}

// repeat names the command that takes an operation up again. A bare switchover would swap the sites back.
func (o *operation) repeat(kind recovery.Kind) string {
	if kind == recovery.Switchover {
		return "`lifeboat switchover --to " + o.siteName() + "`"
	}
	return "this command again"
}

// siteName is the flag that names the site which runs the operation.
func (o *operation) siteName() string {
	if o.site == o.drURL {
		return "dr"
	}
	return "prod"
}

// writeNext says what is left to the operator once the writes have moved.
func (o *operation) writeNext(w io.Writer, op *recovery.Operation) {
	site := viaMongo
	if o.site != viaMongo {
		site = "the " + strings.ToUpper(o.siteName()) + " site"
	}
	switch {
	case op.Kind != recovery.Failover && op.Kind != recovery.Switchover || len(op.Steps) == 0:
	case op.State != recovery.Succeeded:
	case op.DryRun:
		writeLine(w, "The %s would make %s take the writes.", op.Kind, site)
	case op.Kind == recovery.Failover:
		writeLine(w, "Point the applications at %s. It has no standby until `lifeboat failback`.", site)
	default:
		writeLine(w, "Point the applications at %s.", site)
	}
}

func operationPath(id string) string { return "/operations/" + url.PathEscape(strings.TrimSpace(id)) }

// progressLines prints each step as it begins, and its progress every two seconds.
type progressLines struct {
	out   io.Writer
	steps int
	last  string
	at    time.Time
}

func (p *progressLines) show(op *recovery.Operation) {
	for ; p.steps < len(op.Steps) && (p.steps == 0 && op.State == recovery.Running || !op.Steps[max(p.steps-1, 0)].Done.IsZero()); p.steps++ {
		fmt.Fprintf(p.out, "[%d/%d] %s\n", p.steps+1, len(op.Steps), op.Steps[p.steps].Title)
		p.at = time.Now()
	}
	p.note(op.Progress)
}

func (p *progressLines) note(text string) {
	if text != "" && text != p.last && time.Since(p.at) > 2*time.Second {
		fmt.Fprintln(p.out, "      "+printable(text))
		p.last, p.at = text, time.Now()
	}
}

// report prints the outcome, and turns it into the exit code.
func (o *operation) report(cmd *cobra.Command, op *recovery.Operation) error {
	switch err := o.print(cmd, op, func(w io.Writer) { writeOperation(w, op); o.writeNext(w, op) }); {
	case err != nil || op.State == recovery.Succeeded:
		return err
	case op.State == recovery.Differs || op.State == recovery.Refused:
		return errUnfavourable
	}
	return fmt.Errorf("%s %s: %s", op.Kind, op.State, op.Error)
}
