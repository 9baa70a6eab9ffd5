// Command bench measures lifeboat beside the tuned Java chain (MongoDB Kafka
// Connector, MirrorMaker 2, MongoDB Kafka Connector) on the same servers.
//
// Both chains follow one database of PROD, each into its own on DR. They drain
// each backlog in turn, while the other's source is paused. Every measure ends
// with a comparison of both sides, and a difference ends the run.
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
	on, err := startGround(ctx, dir, plan)
	if err != nil {
		return err
	}
	defer on.stop()
	if err := on.warmBrokers(ctx); err != nil {
		return err
	}
	var contenders []contender
	for _, name := range plan.chains {
		c, err := starters[name](ctx, on)
		if err != nil {
			return err
		}
		defer c.processes.Kill()
		contenders = append(contenders, c)
	}

	results := newTable(plan.chains)
	for number := 0; number <= plan.rounds && err == nil; number++ {
		r := round{on: on, plan: plan, number: number, results: results}
		if number == 0 {
			r.plan, r.results = plan.warmUp(), newTable(nil)
		} else if len(plan.measures) == 0 {
			break
		}
		err = r.run(ctx, fmt.Sprint("shop", number), contenders, r.shopMeasures)
	}
	if err == nil && len(plan.loads) > 0 {
		r := round{on: on, plan: plan, results: results}
		err = r.run(ctx, "wide", contenders, r.wideMeasures)
	}
	if err == nil {
		fmt.Printf("\n%s\n", plan)
	}
	fmt.Println()
	return errors.Join(err, results.print(os.Stdout))
}

var began = time.Now()

func progress(format string, args ...any) {
	fmt.Fprintf(os.Stderr, "%4.0fs %s\n", time.Since(began).Seconds(), fmt.Sprintf(format, args...))
}
