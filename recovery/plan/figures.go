package plan

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"strings"

	"github.com/spf13/pflag"

	"github.com/lifeboat-dr/lifeboat/internal/units"
)

// Goal is the outage that a deployment must survive without a repair.
type Goal struct {
	Outage units.Seconds `json:"outage_seconds"`
	Safety float64       `json:"safety_factor"`
}

// Declare adds the goal's flags, and sets its defaults.
func (g *Goal) Declare(flags *pflag.FlagSet) {
	g.Outage = 12 * units.Hour
	flags.Var(&g.Outage, "outage", "the longest outage to survive, such as 24h")
	flags.Float64Var(&g.Safety, "safety-factor", 2, "how many such outages the oplog and the topics must hold")
}

// Window is how far back the oplog and the topics must reach.
func (g Goal) Window() units.Seconds { return g.Outage * units.Seconds(g.Safety) }

// Query gives the goal as the parameters of a URL.
func (g Goal) Query() string {
	return fmt.Sprintf("outage=%.3fs&safety-factor=%v", float64(g.Outage), g.Safety)
}

// Check refuses a goal that means nothing.
func (g Goal) Check() error {
	if g.Outage <= 0 {
		return errors.New("outage must be longer than zero, such as 12h")
	}
	if !(g.Safety >= 1 && g.Safety <= 1000) {
		return fmt.Errorf("safety-factor must be from 1 to 1000, not %v", g.Safety)
	}
	return nil
}

// Figures are what is known of a deployment. Zero means unknown.
type Figures struct {
	Goal
	OplogSize  units.Bytes   `json:"oplog_size_bytes,omitempty"`
	ChangeRate units.Rate    `json:"change_bytes_per_second,omitempty"`
	Inflow     units.Rate    `json:"inflow_bytes_per_second,omitempty"`
	Retention  units.Seconds `json:"retention_seconds,omitempty"`
	Replicas   int           `json:"replicas,omitempty"`
	Partitions int           `json:"partitions,omitempty"`
	DataSize   units.Bytes   `json:"data_size_bytes,omitempty"`
	CopyRate   units.Rate    `json:"copy_bytes_per_second,omitempty"`
	Bandwidth  units.Rate    `json:"bandwidth_bytes_per_second,omitempty"`
	Target     float64       `json:"target_throughput,omitempty"`
	Consumer   float64       `json:"consumer_throughput,omitempty"`
	Headroom   float64       `json:"headroom"`
}

// Declare adds a flag for each figure. The same names are the REST parameters.
func (f *Figures) Declare(flags *pflag.FlagSet) {
	flags.Var(&f.OplogSize, "oplog-size", "the size of PROD's oplog, such as 100GB")
	flags.Var(&f.ChangeRate, "change-rate", "how fast PROD writes its oplog, such as 5GB/h or 240GB/day")
	f.Goal.Declare(flags)
	flags.Var(&f.Inflow, "inflow", "how fast the topic grows on one replica; if not given, the change rate")
	flags.Var(&f.Retention, "retention", "how long the topic keeps records; if not given, 7d")
	flags.IntVar(&f.Replicas, "replicas", 0, "the topic's replication factor; if not given, 3")
	flags.IntVar(&f.Partitions, "partitions", 0, "the topic's partitions; if not given, as many as the plan advises")
	flags.Var(&f.DataSize, "data-size", "the documents that the first copy carries, uncompressed, such as 2TB")
	flags.Var(&f.CopyRate, "copy-rate", "how fast a copy runs when the link does not limit it, such as 20MB/s")
	flags.Var(&f.Bandwidth, "bandwidth", "what the link between the sites gives lifeboat, such as 100Mbit/s")
	flags.Float64Var(&f.Target, "target-throughput", 0, "records a second that the topic must carry")
	flags.Float64Var(&f.Consumer, "consumer-throughput", 0, "records a second that one consumer was measured to take")
	flags.Float64Var(&f.Headroom, "headroom", 0.25, "the share to add to the partitions and the bandwidth")
}

// Names lists the flags, as the parameters of a URL.
func Names(flags *pflag.FlagSet) (names []string) {
	flags.VisitAll(func(f *pflag.Flag) { names = append(names, f.Name) })
	return names
}

// FromQuery sets flags from the parameters of a URL, and returns the first bad one.
func FromQuery(flags *pflag.FlagSet, query url.Values) error {
	for name := range query {
		flag := flags.Lookup(strings.ReplaceAll(strings.ToLower(name), "_", "-"))
		if flag == nil {
			return fmt.Errorf("there is no parameter %.40q; these exist: %s", name, strings.Join(Names(flags), ", "))
		}
		if err := flag.Value.Set(strings.TrimSpace(query.Get(name))); err != nil {
			return fmt.Errorf("%s: %w", flag.Name, err)
		}
	}
	return nil
}

// Or fills the figures that are unknown from those measured.
func (f Figures) Or(measured Figures) Figures {
	f.OplogSize, f.ChangeRate = cmp.Or(f.OplogSize, measured.OplogSize), cmp.Or(f.ChangeRate, measured.ChangeRate)
	f.Inflow, f.Retention = cmp.Or(f.Inflow, measured.Inflow), cmp.Or(f.Retention, measured.Retention)
	f.Replicas, f.Partitions = cmp.Or(f.Replicas, measured.Replicas), cmp.Or(f.Partitions, measured.Partitions)
	f.DataSize, f.CopyRate = cmp.Or(f.DataSize, measured.DataSize), cmp.Or(f.CopyRate, measured.CopyRate)
	return f
}

// Empty says that there is nothing to plan from.
func (f Figures) Empty() bool {
	return f.ChangeRate == 0 && f.Inflow == 0 && f.DataSize == 0 && f.Target == 0
}

func (f Figures) check() error {
	switch {
	case f.Replicas < 0 || f.Replicas > 100:
		return fmt.Errorf("replicas must be from 1 to 100, not %d", f.Replicas)
	case f.Partitions < 0 || f.Partitions > mostPartitions:
		return fmt.Errorf("partitions must be from 1 to %d, not %d", mostPartitions, f.Partitions)
	case !(f.Headroom >= 0 && f.Headroom <= 10):
		return fmt.Errorf("headroom is a share from 0 to 10, such as 0.25 for a quarter, not %v", f.Headroom)
	case !(f.Target >= 0 && f.Target <= 1e12 && f.Consumer >= 0 && f.Consumer <= 1e12):
		return errors.New("target-throughput and consumer-throughput must be from 0 to a million million")
	case f.Consumer > 0 && f.Target/f.Consumer > mostPartitions:
		return fmt.Errorf("that would take more than %d partitions: give both throughputs in one unit, or split the stream by database", mostPartitions)
	case f.Empty():
		return errors.New("there is nothing to plan from: give change-rate (such as 5GB/h), inflow, data-size or target-throughput, or measure a live deployment")
	}
	return f.Check()
}
