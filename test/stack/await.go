package stack

import (
	"context"
	"errors"
	"fmt"
	"time"
)

// patience bounds every wait. It is long because a loaded machine is slow, not wrong.
const patience = 3 * time.Minute

// ErrHopeless ends Await at once when the error of a check wraps it.
var ErrHopeless = errors.New("waiting cannot help")

// Await polls check until it returns nil. If it never does, the error says what it returned last.
func Await(ctx context.Context, check func() error) error {
	deadline := time.Now().Add(patience)
	for delay := 10 * time.Millisecond; ; delay = min(2*delay, 250*time.Millisecond) {
		err := check()
		if err == nil || errors.Is(err, ErrHopeless) {
			return err
		}
		if time.Now().After(deadline) {
			return fmt.Errorf("after %s: %w", patience, err)
		}
		select {
		case <-ctx.Done():
			return errors.Join(ctx.Err(), err)
		case <-time.After(delay):
		}
	}
}
