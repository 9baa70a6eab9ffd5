package servers

import (
	"context"
	"fmt"

	"golang.org/x/sync/errgroup"
)

// Group is a set of processes that start and stop together.
type Group []*Process

// Start starts all at once and waits until all are ready. If one fails, none is left running.
func (g Group) Start(ctx context.Context) error {
	starts, ctx := errgroup.WithContext(ctx)
	for _, process := range g {
		starts.Go(func() error { return process.Start(ctx) })
	}
	err := starts.Wait()
	if err != nil {
		g.Kill()
	}
	return err
}

// Kill kills all that are running.
func (g Group) Kill() {
	for _, process := range g {
		process.Kill()
	}
}

// memberName numbers the members of a cluster, unless there is only one.
func memberName(name string, index, count int) string {
	if count == 1 {
		return name
	}
	return fmt.Sprintf("%s-%d", name, index+1)
}
