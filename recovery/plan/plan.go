// Package plan sizes a deployment: the oplog, Kafka's disks and partitions, and
// the link between the sites.
package plan

import (
	"cmp"
	"fmt"
	"io"
	"math"
	"text/tabwriter"

	"github.com/lifeboat-dr/lifeboat/internal/units"
)

const (
	defaultPartitions = 6
	mostPartitions    = 1000
)

// Plan is what follows from some figures. Zero means that they do not tell.
type Plan struct {
	Figures Figures `json:"figures"`

	OplogWindow units.Seconds `json:"oplog_window_seconds,omitempty"`
	OplogNeeded units.Bytes   `json:"oplog_needed_bytes,omitempty"`
	// KafkaDisk and CopyDisk are for each site, over all replicas.
	KafkaDisk units.Bytes   `json:"kafka_disk_bytes,omitempty"`
	CopyDisk  units.Bytes   `json:"first_copy_disk_bytes,omitempty"`
	CopyTime  units.Seconds `json:"first_copy_seconds,omitempty"`
	// RetentionBytes is for one partition, as Kafka's setting is.
	RetentionBytes     int64         `json:"retention_bytes,omitempty"`
	CopyRetentionBytes int64         `json:"first_copy_retention_bytes,omitempty"`
	Partitions         int           `json:"partitions"`
	Bandwidth          units.Rate    `json:"bandwidth_needed_bytes_per_second,omitempty"`
	CatchUp            units.Seconds `json:"catch_up_seconds,omitempty"`

	// Steps show the working.
	Steps    []Step   `json:"steps"`
	Warnings []string `json:"warnings,omitempty"`
}

// Step is one result, and how it comes about.
type Step struct {
	What   string `json:"what"`
	Result string `json:"result"`
	How    string `json:"how"`
}

// Make works out all that the figures tell.
func Make(f Figures) (*Plan, error) {
	if err := f.check(); err != nil {
		return nil, err
	}
	p := &Plan{Figures: f.Or(Figures{Inflow: f.ChangeRate, Retention: 7 * units.Day, Replicas: 3})}
	p.oplog()
	p.partitions()
	p.disk()
	p.firstCopy()
	p.link()
	return p, nil
}

func (p *Plan) step(what string, result any, how string, args ...any) {
	p.Steps = append(p.Steps, Step{what, fmt.Sprint(result), fmt.Sprintf(how, args...)})
}

func (p *Plan) warn(format string, args ...any) {
	p.Warnings = append(p.Warnings, fmt.Sprintf(format, args...))
}

func (p *Plan) oplog() {
	f := &p.Figures
	if f.ChangeRate == 0 {
		return
	}
	p.OplogNeeded = f.ChangeRate.Over(f.Window())
	if f.OplogSize > 0 {
		p.OplogWindow = f.OplogSize.At(f.ChangeRate)
		p.step("Oplog window", p.OplogWindow, "%s ÷ %s", f.OplogSize, f.ChangeRate)
		if p.OplogWindow < f.Window() {
			p.warn("The oplog holds %s, and %s is needed. Grow it to %s with replSetResizeOplog.", p.OplogWindow, f.Window(), p.OplogNeeded)
		}
	}
	p.step("Oplog size needed", p.OplogNeeded, "%s × %s × %v", f.ChangeRate, f.Outage, f.Safety)
}

func (p *Plan) partitions() {
	f := &p.Figures
	if f.Target == 0 || f.Consumer == 0 {
		p.Partitions = defaultPartitions
		p.step("Partitions", "6 to 12", "the usual range, until target-throughput and consumer-throughput are known")
		return
	}
	// The small term keeps 10 × 1.1 from becoming 12.
	p.Partitions = max(1, int(math.Ceil(f.Target/f.Consumer*(1+f.Headroom)-1e-9)))
	p.step("Partitions", p.Partitions, "%.10g ÷ %.10g, plus %.4g%%", f.Target, f.Consumer, 100*f.Headroom)
}

// perPartition spreads bytes over the partitions that the topic has, or will have.
func (p *Plan) perPartition(size units.Bytes) (each int64, partitions int) {
	partitions = cmp.Or(p.Figures.Partitions, p.Partitions)
	return int64(min(math.Ceil(math.Round(float64(size))/float64(partitions)), 1<<62)), partitions
}

func (p *Plan) disk() {
	f := &p.Figures
	if f.Inflow == 0 {
		return
	}
	kept := f.Inflow.Over(f.Retention)
	p.KafkaDisk = kept * units.Bytes(f.Replicas)
	p.step("Kafka disk, each site", p.KafkaDisk, "%s a day × %s × %d replicas", f.Inflow.Over(units.Day), f.Retention, f.Replicas)
	var partitions int
	p.RetentionBytes, partitions = p.perPartition(kept)
	p.step("retention.bytes", p.RetentionBytes, "%s ÷ %d partitions", kept, partitions)
	if f.Retention < f.Window() {
		p.warn("The topic keeps %s, and %s is needed. Raise retention.ms at both sites.", f.Retention, f.Window())
	}
}

func (p *Plan) firstCopy() {
	f := &p.Figures
	if f.DataSize == 0 {
		return
	}
	p.CopyDisk = f.DataSize * units.Bytes(f.Replicas)
	p.step("First copy: more disk", p.CopyDisk, "%s × %d replicas, before compression, for %s", f.DataSize, f.Replicas, f.Retention)
	both := f.DataSize + f.Inflow.Over(f.Retention)
	var partitions int
	p.CopyRetentionBytes, partitions = p.perPartition(both)
	p.step("First copy: retention.bytes", p.CopyRetentionBytes, "%s ÷ %d partitions", both, partitions)
	rate := f.CopyRate
	if spare := f.Bandwidth - f.Inflow; f.Bandwidth > 0 && (rate == 0 || spare < rate) {
		rate = spare
	}
	if rate > 0 {
		p.CopyTime = f.DataSize.At(rate)
		p.step("First copy: time", p.CopyTime, "%s ÷ %s, and then the index builds", f.DataSize, rate)
	} else if f.Bandwidth == 0 {
		p.step("First copy: time", "unknown", "give copy-rate or bandwidth")
	}
}

func (p *Plan) link() {
	f := &p.Figures
	if f.Inflow == 0 {
		return
	}
	p.Bandwidth = f.Inflow * units.Rate(1+f.Headroom)
	p.step("WAN bandwidth needed", p.Bandwidth.Bits(), "%s, plus %.4g%%", f.Inflow.Bits(), 100*f.Headroom)
	link, backlog := cmp.Or(f.Bandwidth, p.Bandwidth), f.Inflow.Over(f.Outage)
	if link <= f.Inflow {
		p.warn("DR would never catch up: the link carries %s and the changes take %s.", link.Bits(), f.Inflow.Bits())
		return
	}
	p.CatchUp = backlog.At(link - f.Inflow)
	p.step("Catching up after "+f.Outage.String(), p.CatchUp, "%s ÷ (%s − %s)", backlog, link.Bits(), f.Inflow.Bits())
}

// Print writes the plan for a person.
func (p *Plan) Print(w io.Writer) {
	table := tabwriter.NewWriter(w, 0, 0, 3, ' ', 0)
	for _, step := range p.Steps {
		fmt.Fprintf(table, "%s\t%s\t%s\n", step.What, step.Result, step.How)
	}
	_ = table.Flush() // Nobody is left to tell.
	for _, warning := range p.Warnings {
		fmt.Fprintln(w, "\nWarning:", warning)
	}
}
