package main

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"
)

type row struct{ section, name string }

// table gathers each round's figures, with a column for each contender.
type table struct {
	columns []string
	rows    []row
	cells   map[row]map[string][]float64
	// cursor is where a new row goes: after the last one touched, which keeps like rows together.
	cursor int
}

func newTable(columns []string) *table {
	return &table{columns: columns, cells: map[row]map[string][]float64{}}
}

func (t *table) add(r row, column string, value float64) {
	if t.cells[r] == nil {
		t.cells[r] = map[string][]float64{}
		if t.cursor == 0 || t.rows[t.cursor-1].section != r.section {
			t.cursor = t.endOf(r.section)
		}
		t.rows = slices.Insert(t.rows, t.cursor, r)
	}
	t.cursor = slices.Index(t.rows, r) + 1
	t.cells[r][column] = append(t.cells[r][column], value)
}

// endOf is the place after a section's last row, or after all rows if it has none.
func (t *table) endOf(section string) int {
	for i, r := range slices.Backward(t.rows) {
		if r.section == section {
			return i + 1
		}
	}
	return len(t.rows)
}

func (t *table) print(w io.Writer) error {
	out := tabwriter.NewWriter(w, 0, 0, 3, ' ', 0)
	heading := strings.Join(t.columns, "\t")
	if len(t.columns) == 2 {
		heading += "\t" + strings.Join(t.columns, "/")
	}
	for i, r := range t.rows {
		if i == 0 || r.section != t.rows[i-1].section {
			if i > 0 {
				fmt.Fprintln(out)
			}
			fmt.Fprintf(out, "%s\t%s\n", r.section, heading)
		}
		fmt.Fprint(out, "  "+r.name)
		for _, column := range t.columns {
			fmt.Fprint(out, "\t"+summarize(t.cells[r][column]))
		}
		if len(t.columns) == 2 {
			fmt.Fprint(out, "\t"+ratio(t.cells[r][t.columns[0]], t.cells[r][t.columns[1]]))
		}
		fmt.Fprintln(out)
	}
	return out.Flush()
}

func summarize(values []float64) string {
	switch len(values) {
	case 0:
		return ""
	case 1:
		return figure(values[0])
	}
	return fmt.Sprintf("%s (%s to %s)", figure(median(values)), figure(slices.Min(values)), figure(slices.Max(values)))
}

func ratio(a, b []float64) string {
	if len(a) == 0 || len(b) == 0 || median(b) == 0 {
		return ""
	}
	return fmt.Sprintf("%.2fx", median(a)/median(b))
}

func figure(value float64) string {
	if value >= 100 {
		return fmt.Sprintf("%.0f", value)
	}
	return fmt.Sprintf("%.1f", value)
}

func median(values []float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}
