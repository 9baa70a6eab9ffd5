package main

import (
	"errors"
	"flag"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/lifeboat-dr/lifeboat/test/workload"
)

const (
	minEvents = 1000
	// filesPerChain is what DR's mongod opens for 5,000 collections.
	filesPerChain = 11_000
)

type plan struct {
	chains, measures, loads []string
	sharded, secure         bool
	rounds                  int
	events, warm            int
	lagFor, idleFor         time.Duration
	warmFor                 time.Duration
	cacheGB                 float64
	pprof                   bool
}

func parsePlan() (plan, error) {
	p := plan{chains: []string{lifeboat, java}}
	var loads []string
	for _, m := range new(round).measures() {
		p.measures = append(p.measures, m.name)
	}
	for _, load := range workload.Loads {
		loads = append(loads, load.Name)
	}
	listFlag(&p.chains, "chains", "all", p.chains)
	listFlag(&p.measures, "measures", "all", p.measures)
	listFlag(&p.loads, "loads", "none", loads)
	flag.BoolVar(&p.sharded, "sharded", false, "make PROD a cluster of two shards")
	flag.BoolVar(&p.secure, "secure", false, "demand TLS and a password at every server")
	flag.IntVar(&p.rounds, "rounds", 3, "rounds to take the median of")
	flag.IntVar(&p.events, "events", 100_000, "events in each backlog of the measures, and documents in the first copy")
	flag.IntVar(&p.warm, "warm", 30_000, "the same for the warm-up round, which is not counted")
	flag.DurationVar(&p.warmFor, "warm-for", time.Minute, "how long to warm the brokers up before that")
	flag.DurationVar(&p.lagFor, "lag-for", 8*time.Second, "how long to measure lag")
	flag.DurationVar(&p.idleFor, "idle-for", 10*time.Second, "how long to measure an idle pipeline")
	flag.Float64Var(&p.cacheGB, "cache-gb", 8, "cache of each mongod")
	flag.BoolVar(&p.pprof, "pprof", false, "let lifeboat's workers serve profiles, at addresses that are printed")
	flag.Parse()
	var files syscall.Rlimit
	if err := syscall.Getrlimit(syscall.RLIMIT_NOFILE, &files); err != nil {
		return p, err
	}
	switch {
	case slices.Contains(p.loads, "spread") && files.Max < filesPerChain*uint64(len(p.chains)):
		return p, fmt.Errorf("the load spread needs %d open files for each chain, and ulimit -Hn is %d: raise it, or give -chains one at a time", filesPerChain, files.Max)
	case flag.NArg() > 0:
		return p, fmt.Errorf("%q is not a flag: see -help", flag.Arg(0))
	case p.rounds < 1 || min(p.events, p.warm) < minEvents:
		return p, fmt.Errorf("-rounds must be at least 1, and -events and -warm at least %d", minEvents)
	case min(p.lagFor, p.idleFor) < time.Second:
		return p, errors.New("-lag-for and -idle-for must be at least 1s")
	}
	return p, nil
}

// listFlag chooses some of all, and keeps their order.
func listFlag(into *[]string, name, byDefault string, all []string) {
	choices := strings.Join(all, ",")
	flag.Func(name, "all, none, or a `list` of some of "+choices+" (default "+byDefault+")", func(text string) error {
		chosen := strings.Split(strings.ToLower(strings.ReplaceAll(text, " ", "")), ",")
		for _, choice := range chosen {
			if choice != "all" && choice != "none" && !slices.Contains(all, choice) {
				return fmt.Errorf("%q is not one of %s", choice, choices)
			}
		}
		*into = slices.DeleteFunc(slices.Clone(all), func(s string) bool { return !slices.Contains(chosen, s) && !slices.Contains(chosen, "all") })
		return nil
	})
}

func (p plan) wants(measure string) bool { return slices.Contains(p.measures, measure) }

// warmUp gives every JVM a backlog of each kind, and a steady trickle.
func (p plan) warmUp() plan {
	p.events, p.lagFor = min(p.warm, p.events), min(3*time.Second, p.lagFor)
	p.measures = []string{"copy", "inserts", "mixed", "lag"}
	return p
}

func (p plan) String() string {
	return fmt.Sprintf("Medians (and ranges) of %d rounds, on %d cores of %s/%s. Both sides were equal after each measure.",
		p.rounds, runtime.NumCPU(), runtime.GOOS, runtime.GOARCH)
}
