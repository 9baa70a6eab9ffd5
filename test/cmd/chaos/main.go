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
	goOn    = flag.Bool("keep-going", false, "take the next seed after a failure")
	under   = flag.String("dir", "", "where to keep the servers' files; a folder in memory, such as /dev/shm, makes rounds quicker")
	binary  = flag.String("binary", "", "the absolute `path` of a lifeboat to test, such as one built with -race (default a new build)")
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
	tally, err := load()
	if err != nil {
		return err
	}
	options := chaos.Options{Binary: *binary, Seed: *seed, Rounds: *rounds, Only: chosen.MatchString, Resume: *resume, Log: os.Stderr}
	if *length > 0 {
		options.Until = time.Now().Add(*length)
	}
	if *binary == "" {
		if options.Binary, err = chaos.Build(ctx, dir, "lifeboat"); err != nil {
			return err
		}
	}
	rig, err := chaos.StartRig(ctx, dir, large.MatchString)
	if err != nil {
		return err
	}
	defer rig.Stop()
	err = survive(ctx, rig, options, tally)
	save(tally)
	if tally.Print(os.Stdout); err != nil {
		return err
	}
	if len(tally.Failed) > 0 {
		return fmt.Errorf("seeds %v have failed", tally.Failed)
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
	failed := func(err error, replay string) error {
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		tally.Failed = append(tally.Failed, options.Seed)
		return fmt.Errorf("%w\nReplay it with: make chaos CHAOS=\"-seed %d %s -three '%s' -mutants none\"", err, options.Seed, replay, *three)
	}
	options.Survived = func(counts *chaos.Tally) {
		tally.Add(counts)
		save(tally)
	}
	for ; tally.Total() < *faults && (*length == 0 || time.Now().Before(options.Until)); options.Seed++ {
		before := tally.Total()
		if err := rig.Run(ctx, options); err != nil {
			if err = failed(err, fmt.Sprintf("-faults 1 -rounds %d -only '%s' -away 0", *rounds, *only)); !*goOn || ctx.Err() != nil {
				return err
			}
			fmt.Println("FAIL:", err)
			continue
		}
		if tally.Total() == before {
			return errors.New("-only leaves no fault that these servers can have")
		}
		fmt.Printf("Seed %d survived %d faults.\n", options.Seed, tally.Total()-before)
	}
	if *away == 0 {
		return nil
	}
	if err := rig.Outage(ctx, options, *away); err != nil {
		return failed(err, "-faults 0 -away "+away.String())
	}
	return nil
}

func load() (*chaos.Tally, error) {
	tally := chaos.NewTally()
	text, err := os.ReadFile(*file)
	if *file == "" || errors.Is(err, os.ErrNotExist) {
		return tally, nil
	}
	if err == nil {
		err = json.Unmarshal(text, tally)
	}
	if err != nil {
		return nil, fmt.Errorf("read -tally: %w", err)
	}
	return tally, nil
}

func save(tally *chaos.Tally) {
	if *file == "" {
		return
	}
	text, _ := json.Marshal(tally) // It holds only text and numbers.
	if err := os.WriteFile(*file, text, 0o600); err != nil {
		fmt.Fprintln(os.Stderr, "cannot write -tally:", err)
	}
}
