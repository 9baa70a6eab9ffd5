// Command chaos runs the fault suite, and then shows that it catches a broken lifeboat.
package main

import (
	"context"
	"encoding/json"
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
	rounds  = flag.Int("rounds", 6, "rounds of faults for each seed")
	length  = flag.Duration("for", 0, "begin no seed or round after this long (default no limit)")
	three   = flag.String("three", "Kafka|MongoDB", "give three members, not one, to those of Kafka PROD, Kafka DR, MongoDB PROD and MongoDB DR that match this regular `expression`")
	only    = flag.String("only", "", "keep the faults whose names match this regular `expression`:\n"+strings.Join(chaos.Names(), "\n"))
	resume  = flag.Duration("resume", chaos.Promised, "how long DR may take to catch up after a round; a busy machine needs more")
	away    = flag.Duration("away", 2*time.Minute, "also keep each hop's downstream side away for this long under a backlog; 0 leaves that out")
	mutants = flag.String("mutants", ".", "also take out the safeguards that match this regular `expression`, and demand that the checker notices")
	file    = flag.String("tally", "", "add the counts to those in this `file`, to spread the faults over several runs")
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
	chosen, badFaults := regexp.Compile(*only)
	large, badClusters := regexp.Compile(*three)
	broken, badMutants := regexp.Compile(*mutants)
	err := errors.Join(badFaults, badClusters, badMutants)
	if err != nil {
		return fmt.Errorf("-only, -three and -mutants take regular expressions: %w", err)
	}
	options := chaos.Options{Seed: *seed, Rounds: *rounds, Only: chosen.MatchString, Resume: *resume, Log: os.Stderr}
	if *length > 0 {
		options.Until = time.Now().Add(*length)
	}
	if options.Binary, err = chaos.Build(ctx, dir, "lifeboat", fmt.Sprint("-race=", *race)); err != nil {
		return err
	}
	rig, err := chaos.StartRig(ctx, dir, large.MatchString)
	if err != nil {
		return err
	}
	defer rig.Stop()
	tally := chaos.NewTally()
	if err := errors.Join(survive(ctx, rig, options, tally), report(tally)); err != nil {
		return err
	}
	for _, mutant := range chaos.Mutants {
		if !broken.MatchString(mutant.Name) {
			continue
		}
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

func survive(ctx context.Context, rig *chaos.Rig, options chaos.Options, tally *chaos.Tally) error {
	count := func(trial *chaos.Tally, err error, replay string) error {
		if err != nil {
			tally.Failed = append(tally.Failed, options.Seed)
			return fmt.Errorf("%w\nReplay it with: make chaos CHAOS=\"-seed %d %s -three '%s' -mutants none\"", err, options.Seed, replay, *three)
		}
		if trial.Total() == 0 {
			return errors.New("-only leaves no fault that these servers can have")
		}
		fmt.Printf("Seed %d survived %d faults.\n", options.Seed, trial.Total())
		trial.Survived = []uint64{options.Seed}
		tally.Add(trial)
		return nil
	}
	for ; tally.Total() < *faults && (*length == 0 || time.Now().Before(options.Until)); options.Seed++ {
		trial, err := rig.Run(ctx, options)
		if err := count(trial, err, fmt.Sprintf("-faults 1 -rounds %d -only '%s' -away 0", *rounds, *only)); err != nil {
			return err
		}
	}
	if *away == 0 {
		return nil
	}
	trial, err := rig.Outage(ctx, options, *away)
	return count(trial, err, "-faults 0 -away "+away.String())
}

// report prints this run's counts, with those of the file if there is one.
func report(tally *chaos.Tally) error {
	defer tally.Print(os.Stdout)
	if *file == "" {
		return nil
	}
	var earlier chaos.Tally
	text, err := os.ReadFile(*file)
	if err == nil {
		err = json.Unmarshal(text, &earlier)
	}
	if err != nil && !errors.Is(err, os.ErrNotExist) {
		return fmt.Errorf("read -tally: %w", err)
	}
	tally.Add(&earlier)
	if text, err = json.Marshal(tally); err != nil {
		return err
	}
	return os.WriteFile(*file, text, 0o600)
}
