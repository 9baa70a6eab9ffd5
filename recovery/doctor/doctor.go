// Package doctor checks a deployment for what would hurt in an outage, and
// gives each finding a fix. It changes nothing.
package doctor

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/lifeboat-dr/lifeboat/connect/config"
	"github.com/lifeboat-dr/lifeboat/internal/kafka"
	"github.com/lifeboat-dr/lifeboat/recovery"
	"github.com/lifeboat-dr/lifeboat/recovery/plan"
	"github.com/lifeboat-dr/lifeboat/recovery/status"
)

// patience bounds all the checks of a site, which run side by side.
const patience = 15 * time.Second

// Level is how much a finding matters.
type Level string

// The levels. A problem would cost data or time in the outage to survive.
const (
	OK      Level = "ok"
	Warning Level = "warning"
	Problem Level = "problem"
)

func (l Level) rank() int { return slices.Index([]Level{Problem, Warning, OK}, l) }

// Finding is the outcome of one check on one thing.
type Finding struct {
	Level   Level  `json:"level"`
	Check   string `json:"check"`
	Subject string `json:"subject"`
	Detail  string `json:"detail"`
	Fix     string `json:"fix,omitempty"`
}

// Report is the findings at one site or two, worst first.
type Report struct {
	// Sound says that no finding is a problem.
	Sound    bool      `json:"sound"`
	Findings []Finding `json:"findings"`
	// Version and Databases are what it takes to compare this site with the other.
	Version   string     `json:"version"`
	Databases []Database `json:"databases,omitempty"`
}

// Site is what an API knows of its own site.
type Site struct {
	Version, GroupID string
	Kafka            *kafka.Cluster
	Reach            status.Reach
	Streams          []recovery.Stream
	Status           status.Report
}

// exam collects findings from checks that run side by side.
type exam struct {
	goal   plan.Goal
	reach  status.Reach
	mu     sync.Mutex
	report Report
}

// subject is a thing that is being checked.
type subject struct {
	*exam
	name string
}

func (s subject) note(level Level, check, fix, format string, args ...any) {
	if level == OK {
		fix = ""
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.report.Findings = append(s.report.Findings, Finding{level, check, s.name, config.Redact(fmt.Sprintf(format, args...)), fix})
}

// unless gives the level of a check whose condition must hold.
func unless(holds bool, level Level) Level {
	if holds {
		return OK
	}
	return level
}

// Examine checks one site, and what it can see of the other.
func Examine(ctx context.Context, site Site, goal plan.Goal) Report {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	e := &exam{goal: goal, reach: site.Reach, report: Report{Version: site.Version}}
	var checks sync.WaitGroup
	for _, stream := range site.Streams {
		checks.Go(func() { e.streamTopics(ctx, site, stream) })
		if stream.Source != nil {
			checks.Go(func() { e.database(ctx, stream.Topic, stream.Source) })
		}
		for i := range stream.Sinks {
			checks.Go(func() { e.database(ctx, stream.Topic, &stream.Sinks[i]) })
		}
	}
	checks.Go(func() { e.stateTopics(ctx, site) })
	e.flow(&site.Status)
	checks.Wait()
	return e.finish()
}

func (e *exam) finish() Report {
	same := func(a, b Finding) bool { return a.Check == b.Check && a.Subject == b.Subject }
	all := e.report.Findings
	slices.SortStableFunc(all, func(a, b Finding) int {
		return cmp.Or(cmp.Compare(a.Level.rank(), b.Level.rank()), cmp.Compare(a.Subject, b.Subject), cmp.Compare(a.Check, b.Check))
	})
	// Both sites check PROD's topic. The graver finding stands.
	e.report.Findings = []Finding{}
	for _, f := range all {
		if !slices.ContainsFunc(e.report.Findings, func(kept Finding) bool { return same(kept, f) }) {
			e.report.Findings = append(e.report.Findings, f)
		}
	}
	e.report.Sound = len(all) == 0 || all[0].Level != Problem
	return e.report
}

// Print writes the report for a person.
func (r *Report) Print(w io.Writer) {
	counts := map[Level]int{}
	for _, f := range r.Findings {
		counts[f.Level]++
		fmt.Fprint(w, status.Printable(fmt.Sprintf("%-8s %s, %s: %s\n", strings.ToUpper(string(f.Level)), f.Subject, f.Check, f.Detail)))
		if f.Fix != "" {
			fmt.Fprint(w, status.Printable("         Fix: "+f.Fix+"\n"))
		}
	}
	fmt.Fprintf(w, "\nProblems: %d. Warnings: %d. Passed: %d.\n", counts[Problem], counts[Warning], counts[OK])
}
