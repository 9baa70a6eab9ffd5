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
	add(checkpoint.Run == 0, Starting, askAgain, "The sink has applied nothing yet, so DR is not protected.")
	add(checkpoint.Differs || s.Verification != nil && !s.Verification.Equal, Diverged, repair, "A verification found that DR differs from PROD.")
	add(len(skipped) > 0, Quarantined, `lifeboat release DATABASE.COLLECTION --dr "$DR_API" --prod "$PROD_API"`,
		"These have missed changes, and are not protected until they are released and repaired: %s.", list(skipped))
	add(checkpoint.Torn, Torn, askAgain, "DR holds part of a transaction that is too large to apply at once, until the sink has applied the rest.")
	add(checkpoint.Unverified, Unverified, `lifeboat verify --dr "$DR_API" --prod "$PROD_API"`, "DR's data was adopted, and has not been proved equal to PROD's.")
	if checkpoint.IndexBuilds > 0 {
		s.Notes = append(s.Notes, fmt.Sprintf("DR is building %d indexes.", checkpoint.IndexBuilds))
	}
}

// skipped gives the namespaces that either end leaves out, or did.
func (e *evidence) skipped() (names []string) {
	checkpoint := &e.standby.checkpoint
	names = slices.Clone(checkpoint.Mark.Quarantined)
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
