package main

import (
	"context"
	"path/filepath"
	"time"

	"github.com/lifeboat-dr/lifeboat/test/servers"
	"github.com/lifeboat-dr/lifeboat/test/stack"
)

const (
	lifeboat = "lifeboat"
	java     = "java"
)

// contender is one way to replicate. Its processes last for the whole run, so they stay warm.
type contender struct {
	name      string
	processes servers.Group
	// sites is nil for a contender that has no recovery to measure.
	sites *stack.Stack
	// chain describes new connectors that replicate one database, to one on DR with suffix added.
	chain  func(database string) (stack.Chain, error)
	suffix string
	// lingers is how long a task may go on after it shows as paused.
	lingers time.Duration
}

var starters = map[string]func(context.Context, *ground) (contender, error){
	lifeboat: startLifeboat,
	java:     startJava,
}

func startLifeboat(ctx context.Context, on *ground) (contender, error) {
	args, err := lifeboatArgs(ctx, on)
	if err != nil {
		return contender{}, err
	}
	sites, err := stack.Start(ctx, on.dir, on.Servers, stack.Options{Args: args})
	if err != nil {
		return contender{}, err
	}
	return contender{name: lifeboat, processes: sites.Processes, sites: sites, chain: func(database string) (stack.Chain, error) {
		chain := sites.Chain("-" + database)
		chain.Source.Config["namespaces.include"] = database
		return chain, nil
	}}, nil
}

func lifeboatArgs(ctx context.Context, on *ground) (map[string][]string, error) {
	args := map[string][]string{}
	if on.plan.pprof {
		for _, worker := range []string{stack.Source, stack.Mirror, stack.Sink} {
			address, err := servers.FreeAddress(ctx)
			if err != nil {
				return nil, err
			}
			args[worker] = []string{"--pprof", address}
			progress("profiles of the %s: http://%s/debug/pprof/", worker, address)
		}
	}
	if on.keys == nil {
		return args, nil
	}
	file := filepath.Join(on.dir, "data", "kafka.properties")
	for _, name := range []string{stack.ProdAPI, stack.DRAPI, stack.Source, stack.Mirror, stack.Sink} {
		args[name] = append(args[name], "--kafka-config", file)
	}
	return args, servers.WriteProperties(file, on.keys.admit(map[string]string{"prod.bootstrap.servers": on.Prod.Kafka.Bootstrap}, "", "prod."))
}
