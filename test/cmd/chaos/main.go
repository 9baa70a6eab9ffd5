// Command chaos runs the fault suite, and then shows that it catches a broken lifeboat.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"regexp"
	"strings"
	"syscall"
	"time"

	"github.com/lifeboat-dr/lifeboat/test/chaos"
)

var (
	seed    = flag.Uint64("seed", 1, "the first seed")
	faults  = flag.Int("faults", 500, "take further seeds until there have been so many faults")
	rounds  = flag.Int("rounds", 8, "rounds of faults for each seed")
	members = flag.Int("members", 3, "brokers of each Kafka cluster and members of each replica set: 1 or 3")
	only    = flag.String("only", "", "keep the faults whose names match this regular `expression`:\n"+strings.Join(chaos.Names(), "\n"))
	resume  = flag.Duration("resume", 30*time.Second, "how long DR may take to catch up after a round")
	mutants = flag.Bool("mutants", true, "also break three safeguards in turn, and demand that each is caught")
	goOn    = flag.Bool("keep-going", false, "take the next seed after a failure")
	under   = flag.String("dir", "", "where to keep the servers' files; a folder in memory, such as /dev/shm, makes rounds quicker")
	race    = flag.Bool("race", false, "build lifeboat with the race detector")
)

func main() {
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	dir, err := os.MkdirTemp(*under, "lifeboat-chaos-")
	if err == nil {
		err = run(ctx, dir)
	}
	stop()
	if err != nil {
		fmt.Fprintf(os.Stderr, "FAIL: %v\nThe logs and the data are in %s\n", err, dir)
		os.Exit(1)
	}
	_ = os.RemoveAll(dir)
}

func run(ctx context.Context, dir string) error {
	chosen, err := regexp.Compile(*only)
	if err != nil || *members != 1 && *members != 3 {
		return errors.Join(errors.New("-only takes a regular expression, and -members 1 or 3"), err)
	}
	options := chaos.Options{Seed: *seed, Rounds: *rounds, Only: chosen.MatchString, Resume: *resume, Log: os.Stderr}
	if options.Binary, err = chaos.Build(ctx, dir, "lifeboat", fmt.Sprint("-race=", *race)); err != nil {
		return err
	}
	rig, err := chaos.StartRig(ctx, dir, *members)
	if err != nil {
		return err
	}
	defer rig.Stop()
	if err := survive(ctx, rig, options); err != nil || !*mutants {
		return err
	}
	for _, mutant := range chaos.Mutants {
		if options.Binary, err = mutant.Build(ctx, dir); err != nil {
			return err
		}
		caught, err := rig.Catch(ctx, mutant, options)
		if err != nil {
			return err
		}
		fmt.Printf("Caught the mutant %q: %s\n", mutant.Name, caught)
	}
	return nil
}

func survive(ctx context.Context, rig *chaos.Rig, options chaos.Options) (failures error) {
	tally := chaos.NewTally()
	defer tally.Print(os.Stdout)
	for ; tally.Faults() < *faults; options.Seed++ {
		before := tally.Faults()
		err := rig.Run(ctx, options, tally)
		switch {
		case err != nil:
			fmt.Printf("FAIL: %v\nReplay it with: make chaos CHAOS=\"-seed %d -faults 1 -rounds %d -members %d -only '%s' -mutants=false\"\n",
				err, options.Seed, *rounds, *members, *only)
			if failures = errors.Join(failures, fmt.Errorf("seed %d", options.Seed)); !*goOn || ctx.Err() != nil {
				return failures
			}
		case tally.Faults() == before:
			return errors.New("-only leaves no fault that these servers can have")
		default:
			fmt.Printf("Seed %d survived %d faults.\n", options.Seed, tally.Faults()-before)
		}
	}
	return failures
}
