package main

import (
	"context"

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
	// chain describes new connectors that replicate one database.
	chain func(database string) (stack.Chain, error)
}

var starters = map[string]func(context.Context, string, *stack.Servers) (contender, error){
	lifeboat: startLifeboat,
	java:     startJava,
}

func startLifeboat(ctx context.Context, dir string, on *stack.Servers) (contender, error) {
	sites, err := stack.Start(ctx, dir, on, stack.Options{})
	if err != nil {
		return contender{}, err
	}
	return contender{lifeboat, sites.Processes, sites, func(database string) (stack.Chain, error) {
		chain := sites.Chain("-" + database)
		chain.Source.Config["namespaces.include"] = database
		return chain, nil
	}}, nil
}
