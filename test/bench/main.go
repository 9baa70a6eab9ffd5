// Command bench measures lifeboat beside the tuned Java chain (MongoDB Kafka
// Connector, MirrorMaker 2, MongoDB Kafka Connector) on the same servers.
//
// The chains take turns. Each turn has a new database and new connectors, and
// ends by deleting them, so the chain that waits has nothing to do. Every
// measure ends with a comparison of both sides, and a difference ends the run.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"
	"time"

	"github.com/lifeboat-dr/lifeboat/test/servers"
	"github.com/lifeboat-dr/lifeboat/test/stack"
)

func main() {
	plan, err := parsePlan()
	if err == nil {
		err = run(plan)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "error:", err)
		os.Exit(1)
	}
}

func run(plan plan) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	dir, err := os.MkdirTemp("", "lifeboat-bench-")
	if err != nil {
		return err
	}
	progress("starting the servers; logs and pid files are in %s", dir)
	if err := runIn(ctx, dir, plan); err != nil {
		return errors.Join(fmt.Errorf("%w\nthe logs are in %s", err, dir), os.RemoveAll(filepath.Join(dir, "data")))
	}
	return os.RemoveAll(dir)
}

func runIn(ctx context.Context, dir string, plan plan) error {
	on, err := stack.StartServers(ctx, dir, stack.ServerOptions{
		Kafka: servers.KafkaOptions{FullSpeed: true},
		Mongo: servers.MongoOptions{CacheGB: plan.cacheGB, OplogMB: 8192},
	})
	if err != nil {
		return err
	}
	defer on.Stop()
	var contenders []contender
	for _, name := range plan.chains {
		c, err := starters[name](ctx, dir, on)
		if err != nil {
			return err
		}
		defer c.processes.Kill()
		contenders = append(contenders, c)
	}

	results := newTable(plan.chains)
	for round := range plan.rounds + 1 {
		size, into := plan, results
		if round == 0 {
			size, into = plan.warmUp(), newTable(nil)
		}
		for i := range contenders {
			// Who goes first alternates, so that neither always follows the other's clean-up.
			t := turn{contender: contenders[(i+round)%len(contenders)], on: on, plan: size, round: round, results: into}
			if err := t.run(ctx); err != nil {
				return fmt.Errorf("%s: %w", t.label(), err)
			}
		}
	}
	fmt.Printf("\n%s\n\n", plan)
	return results.print(os.Stdout)
}

var began = time.Now()

func progress(format string, args ...any) {
	fmt.Fprintf(os.Stderr, "%4.0fs %s\n", time.Since(began).Seconds(), fmt.Sprintf(format, args...))
}
