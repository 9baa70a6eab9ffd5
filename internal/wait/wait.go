// Package wait sleeps in a way that a context can cut short.
package wait

import (
	"context"
	"time"
)

// For gives the context's error if it ends first.
func For(ctx context.Context, length time.Duration) error {
	select {
	case <-time.After(length):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Sleep is For, for a caller that looks at the context itself.
func Sleep(ctx context.Context, length time.Duration) { _ = For(ctx, length) }
