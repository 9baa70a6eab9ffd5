package main

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/lifeboat-dr/lifeboat/internal/units"
	"github.com/lifeboat-dr/lifeboat/recovery"
	"github.com/lifeboat-dr/lifeboat/recovery/status"
)

// printable is status.Printable for text that must stay on one line.
func printable(text string) string { return strings.ReplaceAll(status.Printable(text), "\n", " ") }

func writeLine(w io.Writer, format string, args ...any) {
	fmt.Fprintln(w, printable(fmt.Sprintf(format, args...)))
}

func writeSteps(w io.Writer, op *recovery.Operation) {
	for i, step := range op.Steps {
		writeLine(w, "  %d. %s", i+1, step.Title)
	}
}

func writeOperation(w io.Writer, op *recovery.Operation) {
	if op.DryRun && len(op.Steps) > 0 {
		writeLine(w, "The %s of %s would:", op.Kind, strings.Join(op.Streams, ", "))
		writeSteps(w, op)
	}
	writeFindings(w, op)
	switch {
	case op.State == recovery.Refused && op.Kind == recovery.Failover:
		writeLine(w, "Not ready, and not promoted. --force promotes the standby as it is.")
	case op.State == recovery.Refused:
		writeLine(w, "Not ready.")
	case op.DryRun:
		writeLine(w, "Ready. Nothing was changed.")
	case op.State == recovery.Differs && op.Kind != recovery.Verify:
		writeLine(w, "The %s has ended, but the standby is not proven equal: a repair does not mend what is foreign or in quarantine.", op.Kind)
	case op.State == recovery.Differs && slices.ContainsFunc(op.Verdicts, func(v recovery.Verdict) bool { return v.Total > 0 }):
		writeLine(w, "`lifeboat verify --repair` makes the standby equal to PROD.")
	case op.State == recovery.Succeeded && len(op.Steps) == 0:
	case op.State == recovery.Succeeded && op.Kind != recovery.Verify:
		writeLine(w, "The %s succeeded in %s (%s).", op.Kind, op.Ended.Sub(op.Started).Round(time.Millisecond), op.ID)
	}
}

func writeFindings(w io.Writer, op *recovery.Operation) {
	for _, verdict := range op.Repaired {
		writeLine(w, "%s: %d found to repair", verdict.Stream, verdict.Total)
		writeDifferences(w, &verdict)
	}
	for _, verdict := range op.Verdicts {
		writeVerdict(w, &verdict)
	}
	for _, reached := range op.Reached {
		writeLine(w, "%s: the standby is at cluster time %s (%s)", reached.Stream, reached.Time, instant(reached.Time.Wall()))
		if !reached.LostAfter.IsZero() {
			writeLine(w, "  it may lack what PROD took after %s, a window of %s", instant(reached.LostAfter), units.Seconds(reached.WindowSeconds))
		}
	}
	if op.Fence != nil {
		writeLine(w, "%s", describeFence(op.Fence))
	}
	if op.BlockedSeconds > 0 {
		writeLine(w, "Writes were blocked for %.2f s.", op.BlockedSeconds)
	}
	for _, warning := range op.Warnings {
		writeLine(w, "Note: %s", warning)
	}
	for _, objection := range op.Objections {
		writeLine(w, "Objection: %s", objection)
	}
}

func instant(at time.Time) string { return at.UTC().Format(time.RFC3339) }

func describeFence(fence *recovery.Fence) string {
	switch {
	case fence.Pending:
		return "The old PROD is NOT blocked yet; the standby's API keeps trying, and `lifeboat history` shows the outcome. Last attempt: " + fence.Trouble
	case fence.Blocked.IsZero():
		return "The failover did not block the old PROD: " + fence.Trouble
	}
	return fmt.Sprintf("The old PROD's writes are blocked since %s. Past the standby's position it took %s.", instant(fence.Blocked), fence.Stranded)
}

func writeVerdict(w io.Writer, v *recovery.Verdict) {
	word := "EQUAL"
	if v.Total > 0 {
		word = fmt.Sprintf("DIFFERS (%d found)", v.Total)
	} else if !v.Equal {
		word = "NOT PROVEN"
	}
	scope := ""
	if len(v.Namespaces) > 0 {
		scope = " of " + strings.Join(v.Namespaces, ", ")
	}
	writeLine(w, "%s: %s by %s%s at %s (%d collections, %d documents)",
		cmp.Or(v.Sink, "DR"), word, v.Method, scope, instant(v.Ended), v.Collections, v.Documents)
	writeDifferences(w, v)
	if v.Unsure > 0 {
		writeLine(w, "  %d documents were written while they were read, and so were left out", v.Unsure)
	}
	for _, ns := range v.Unverified {
		writeLine(w, "  %-10s %s  is in quarantine, matches no collection, or never stood still", "unverified", ns)
	}
}

func writeDifferences(w io.Writer, v *recovery.Verdict) {
	const shown = 50
	listed := v.Differences[:min(shown, len(v.Differences))]
	for _, d := range listed {
		what := d.Detail
		if d.ID != nil {
			what = "_id " + string(d.ID)
		}
		writeLine(w, "  %-10s %s  %.300s", d.How, d.Namespace, what)
	}
	if more := v.Total - int64(len(listed)); more > 0 {
		writeLine(w, "  and %d more; --json lists %d in all", more, len(v.Differences))
	}
}
