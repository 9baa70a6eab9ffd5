package main

import (
	"errors"
	"flag"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"time"
)

const (
	measureCopy       = "copy"
	measureVerify     = "verify"
	measureInserts    = "inserts"
	measureMixed      = "mixed"
	measureLag        = "lag"
	measureSwitchover = "switchover"
	measureFailover   = "failover"

	minEvents = 1000
)

type plan struct {
	chains, measures []string
	rounds           int
	events, warm     int
	lagFor           time.Duration
	cacheGB          float64
}

func parsePlan() (plan, error) {
	var p plan
	listFlag(&p.chains, "chains", lifeboat, java)
	listFlag(&p.measures, "measures", measureCopy, measureVerify, measureInserts, measureMixed, measureLag, measureSwitchover, measureFailover)
	flag.IntVar(&p.rounds, "rounds", 3, "rounds to take the median of")
	flag.IntVar(&p.events, "events", 120_000, "events in each backlog, and documents in the first copy")
	flag.IntVar(&p.warm, "warm", 50_000, "the same for the warm-up round, which is not counted")
	flag.DurationVar(&p.lagFor, "lag-for", 8*time.Second, "how long to measure lag")
	flag.Float64Var(&p.cacheGB, "cache-gb", 8, "cache of each mongod")
	flag.Parse()
	switch {
	case flag.NArg() > 0:
		return p, fmt.Errorf("%q is not a flag: see -help", flag.Arg(0))
	case p.rounds < 1 || min(p.events, p.warm) < minEvents:
		return p, fmt.Errorf("-rounds must be at least 1, and -events and -warm at least %d", minEvents)
	case p.lagFor < time.Second:
		return p, errors.New("-lag-for must be at least 1s")
	}
	return p, nil
}

// listFlag chooses some of all, and keeps their order.
func listFlag(into *[]string, name string, all ...string) {
	*into = all
	choices := strings.Join(all, ",")
	flag.Func(name, "a `list` of some of "+choices+" (default all)", func(text string) error {
		chosen := strings.Split(strings.ToLower(strings.ReplaceAll(text, " ", "")), ",")
		for _, choice := range chosen {
			if !slices.Contains(all, choice) {
				return fmt.Errorf("%q is not one of %s", choice, choices)
			}
		}
		*into = slices.DeleteFunc(slices.Clone(all), func(s string) bool { return !slices.Contains(chosen, s) })
		return nil
	})
}

func (p plan) wants(measure string) bool { return slices.Contains(p.measures, measure) }

func (p plan) warmUp() plan {
	p.events, p.lagFor = min(p.warm, p.events), min(3*time.Second, p.lagFor)
	return p
}

func (p plan) String() string {
	return fmt.Sprintf("Medians (and ranges) of %d rounds of %d events, on %d cores of %s/%s. Both sides were equal after each.",
		p.rounds, p.events, runtime.NumCPU(), runtime.GOOS, runtime.GOARCH)
}
