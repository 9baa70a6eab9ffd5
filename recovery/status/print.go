package status

import (
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
	"unicode"
)

// Print writes the report for a person.
func (r *Report) Print(w io.Writer) {
	var text strings.Builder
	if len(r.Streams) == 0 {
		fmt.Fprintf(&text, "%s\nNext: %s\n", r.Detail, r.Next)
	}
	for i := range r.Streams {
		if i > 0 {
			text.WriteString("\n")
		}
		r.Streams[i].print(&text)
	}
	fmt.Fprint(w, Printable(text.String()))
}

// Printable keeps names and errors, which come from data, from steering a terminal.
func Printable(text string) string {
	return strings.Map(func(c rune) rune {
		if unicode.IsControl(c) && c != '\n' {
			return ' '
		}
		return c
	}, text)
}

func (s *Stream) print(w io.Writer) {
	fmt.Fprintf(w, "%s  %s", strings.ToUpper(string(s.State)), s.Topic)
	if s.Standby != "" {
		fmt.Fprintf(w, " to %s", s.Standby)
	}
	fmt.Fprintf(w, "\n%s\n", s.Detail)
	if s.RPO != nil {
		within := "within"
		if *s.RPO > s.Target {
			within = "past"
		}
		fmt.Fprintf(w, "\nRPO %s + %s + %s + %s = %s, %s the target of %s\n",
			s.Hops[0].Lag, s.Hops[1].Lag, s.Hops[2].Lag, s.Hops[3].Lag, *s.RPO, within, s.Target)
	}
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "\nHOP\tSTATE\tLAG\tRECORDS/S\tREPLAY POSSIBLE FOR\tCLUSTER TIME\tOFFSETS")
	for _, hop := range s.Hops {
		hop.print(table)
	}
	_ = table.Flush() // It writes to memory.
	for _, line := range s.remarks() {
		fmt.Fprintln(w, line)
	}
	if s.Healthy || s.State == Sending {
		return
	}
	fmt.Fprintln(w)
	for _, a := range s.Answers {
		fmt.Fprintf(w, "%-34s%s\n", a.Question, a.Answer)
	}
	if s.Next != "" {
		fmt.Fprintf(w, "\nNext: %s\n", s.Next)
	}
}

func (h *Hop) print(w io.Writer) {
	countdown, at, offsets := "-", "-", "-"
	if h.Countdown != nil {
		countdown = fmt.Sprintf("%s (%s)", h.Countdown.Left, h.Countdown.Limit)
	}
	if h.Position != nil {
		at = h.Position.Time.String()
		if all := h.Position.Offsets; len(all) > 12 {
			offsets = fmt.Sprintf("%v and %d more", all[:12], len(all)-12)
		} else if len(all) > 0 {
			offsets = fmt.Sprint(all)
		}
	}
	fmt.Fprintf(w, "%s\t%s\t%s\t%.0f\t%s\t%s\t%s\n", h.Name, h.State, h.Lag, h.Rate, countdown, at, offsets)
}

// remarks are what else is worth a line, after a blank one.
func (s *Stream) remarks() []string {
	lines := []string{""}
	for _, hop := range s.Hops {
		if hop.Detail != "" && hop.Detail != s.Detail {
			lines = append(lines, "Also: "+hop.Detail)
		}
	}
	for _, exposure := range s.Exposures {
		if exposure.Detail != s.Detail {
			lines = append(lines, "Also: "+exposure.Detail)
		}
	}
	if at := s.Hops[atSource].Position; at != nil && at.Token != "" {
		lines = append(lines, "Resume token: "+at.Token)
	}
	if s.Verifying != nil {
		lines = append(lines, "Verifying: "+describeCopy(s.Verifying)+".")
	}
	if s.Delay > 0 {
		lines = append(lines, fmt.Sprintf("The standby is delayed by %s, and is now %s behind.", s.Delay, s.StandbyLag))
	}
	if s.Skew != nil && *s.Skew != 0 {
		lines = append(lines, fmt.Sprintf("DR's clock minus PROD's is %s, which the RPO allows for.", *s.Skew))
	}
	if s.Healthy {
		lines = append(lines, "Does DR equal PROD? "+s.equal())
	}
	return append(lines, s.Notes...)
}
