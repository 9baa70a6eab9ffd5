package status

import (
	"fmt"
	"slices"

	"github.com/lifeboat-dr/lifeboat/internal/units"
	"github.com/lifeboat-dr/lifeboat/schemas"
	"github.com/lifeboat-dr/lifeboat/sink"
)

// expose lists why the standby could not take over as it is, gravest first.
func (e *evidence) expose(s *Stream) {
	checkpoint := &e.standby.checkpoint
	add := func(holds bool, state State, next, format string, args ...any) {
		if holds {
			s.Exposures = append(s.Exposures, problem(state, next, format, args...))
		}
	}
	if checkpoint.Mark.Copy != nil {
		s.Copy = checkpoint.Mark.Copy
	}
	if v := checkpoint.Verified; v != nil {
		s.Verification = &Verification{
			Method: string(v.Method), Finished: v.Ended, Age: max(0, e.since(v.Ended)),
			Full: v.Full(), Equal: v.Differences == 0, Differences: v.Differences,
		}
	}
	skipped := e.skipped()
	add(checkpoint.Promoted != nil, Promoted, `lifeboat failback --dr "$DR_API" --prod "$PROD_API"`, "The standby was promoted, and follows this stream no more.")
	add(checkpoint.Repair != nil, Repairing, repair, "A repair has begun and not ended. Until it does, DR may not be a state that PROD had.")
	add(s.Copy != nil, Copying, askAgain, "DR is not whole until the copy ends: %s.", describeCopy(s.Copy))
	add(e.held.place.Run == 0, Starting, askAgain, "The sink has applied nothing yet, so DR is not protected.")
	add(checkpoint.Differs || needsMending(checkpoint.Verifying), Diverged, repair, "A verification found that DR differs from PROD.")
	add(len(skipped) > 0, Quarantined, `lifeboat release DATABASE.COLLECTION --dr "$DR_API" --prod "$PROD_API"`,
		"These have missed changes, and are not protected until they are released and repaired: %s.", list(skipped))
	add(s.Verification != nil && !s.Verification.Equal && !needsMending(checkpoint.Verified), Diverged, verify,
		"The last verification found collections on DR that lifeboat did not make, or that were quarantined. A repair leaves those alone.")
	add(checkpoint.Torn, Torn, askAgain, "DR holds part of a transaction that is too large to apply at once, until the sink has applied the rest.")
	add(checkpoint.Unverified, Unverified, verify, "DR's data was adopted, and has not been proved equal to PROD's.")
	e.annotate(s)
}

func needsMending(v *sink.Verification) bool { return v != nil && v.Mendable > 0 }

// annotate notes what a healthy stream still does not promise.
func (e *evidence) annotate(s *Stream) {
	checkpoint := &e.standby.checkpoint
	// The checkpoint's caveats include the sink's own.
	for _, caveat := range checkpoint.Mark.Caveats {
		if !slices.Contains(s.Notes, caveat) {
			s.Notes = append(s.Notes, caveat)
		}
	}
	if only := checkpoint.Mark.Patterns.Include; len(only) > 0 {
		s.Notes = append(s.Notes, "The stream covers only: "+list(only)+".")
	}
	if but := checkpoint.Mark.Patterns.Exclude; len(but) > 0 {
		s.Notes = append(s.Notes, "The stream leaves out: "+list(but)+".")
	}
	if checkpoint.IndexBuilds > 0 {
		s.Notes = append(s.Notes, fmt.Sprintf("DR is building %d indexes.", checkpoint.IndexBuilds))
	}
}

// skipped gives the namespaces that either end leaves out, or did.
func (e *evidence) skipped() (names []string) {
	checkpoint := &e.standby.checkpoint
	names = slices.Clone(checkpoint.Mark.Quarantined)
	if newest := e.inProd.mark; newest != nil {
		names = append(names, newest.Quarantined...)
	}
	for _, ns := range checkpoint.Unprotected {
		names = append(names, string(ns))
	}
	if e.sink != nil {
		names = append(names, sink.Quarantined.Get(e.sink.Config)...)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func describeCopy(c *schemas.CopyProgress) string {
	if c == nil {
		return ""
	}
	text := fmt.Sprintf("%d of %d collections, %s of about %s", c.Collections, c.TotalCollections, units.Bytes(c.Bytes), units.Bytes(c.TotalBytes))
	if c.Waiting != "" {
		return text + "; " + c.Waiting
	}
	if c.SecondsLeft > 0 {
		text += fmt.Sprintf(", about %s left", units.Seconds(c.SecondsLeft))
	}
	return text
}
