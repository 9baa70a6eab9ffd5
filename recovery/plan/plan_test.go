package plan

import (
	"net/url"
	"strings"
	"testing"

	"github.com/spf13/pflag"
	"github.com/stretchr/testify/require"
)

func planFor(query string) (*Plan, error) {
	var figures Figures
	flags := pflag.NewFlagSet("plan", pflag.ContinueOnError)
	figures.Declare(flags)
	values, err := url.ParseQuery(query)
	if err == nil {
		err = FromQuery(flags, values)
	}
	if err != nil {
		return nil, err
	}
	return Make(figures)
}

func TestWorkedFigures(t *testing.T) {
	for _, c := range []struct{ query, what, result string }{
		{"oplog-size=100GB&change-rate=5GB/h", "Oplog window", "20 h"},
		{"change-rate=240GB/day&outage=24h&safety-factor=1", "Oplog size needed", "240 GB"},
		{"change-rate=240GB/day&outage=24h&safety-factor=1.5", "Oplog size needed", "360 GB"},
		{"change-rate=240GB/day&outage=24h&safety-factor=2", "Oplog size needed", "480 GB"},
		{"change-rate=240GB/day", "Oplog size needed", "240 GB"},
		{"inflow=50GB/day&retention=7d&replicas=3", "Kafka disk, each site", "1,050 GB"},
		{"inflow=50GB/day&partitions=7", "retention.bytes", "50000000000"},
		{"inflow=50GB/day", "Partitions", "6 to 12"},
		{"target-throughput=100000&consumer-throughput=10000&headroom=0", "Partitions", "10"},
		{"target-throughput=100000&consumer-throughput=10000&headroom=0.1", "Partitions", "11"},
		{"target-throughput=100000&consumer-throughput=10000", "Partitions", "13"},
		{"data-size=720GB&copy-rate=20MB/s", "First copy: more disk", "2,160 GB"},
		{"data-size=720GB&copy-rate=20MB/s", "First copy: time", "10 h"},
		{"data-size=720GB&copy-rate=20MB/s&inflow=1MB/s&bandwidth=88Mbit/s", "First copy: time", "20 h"},
		{"inflow=1MB/s", "WAN bandwidth needed", "10 Mbit/s"},
		{"Inflow=1MB/s&bandwidth=40Mbit/s", "Catching up after 12 h", "3 h"},
	} {
		plan, err := planFor(c.query)
		require.NoError(t, err, c.query)
		var text strings.Builder
		plan.Print(&text)
		require.Regexp(t, `(?m)^`+c.what+`  +`+c.result+`  `, text.String(), c.query)
	}
}

func TestWarnsOfWhatWillNotDo(t *testing.T) {
	plan, err := planFor("oplog-size=100GB&change-rate=5GB/h&retention=6h&bandwidth=1MB/s")
	require.NoError(t, err)
	require.InDelta(t, 20*3600, float64(plan.OplogWindow), 1e-6)
	require.Len(t, plan.Warnings, 3)
	require.Contains(t, plan.Warnings[0], "Grow it to 120 GB")
	require.Contains(t, plan.Warnings[1], "retention.ms")
	require.Contains(t, plan.Warnings[2], "never catch up")
	require.Zero(t, plan.CatchUp)
}

func TestRefusesBadFigures(t *testing.T) {
	for query, message := range map[string]string{
		"":                               "nothing to plan from",
		"change-rate=5":                  "such as 5GB/h",
		"chang-rate=5GB/h":               "change-rate",
		"inflow=1GB/h&safety-factor=NaN": "safety-factor",
		"inflow=1GB/h&outage=0":          "outage",
		"inflow=1GB/h&replicas=-1":       "replicas",
		"inflow=1GB/h&headroom=25":       "0.25",
		"target-throughput=Inf":          "target-throughput",
		"target-throughput=1e9&consumer-throughput=1": "split the stream",
	} {
		_, err := planFor(query)
		require.ErrorContains(t, err, message, query)
	}
}
