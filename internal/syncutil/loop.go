// Package syncutil holds the few patterns that the server's long-lived goroutines share.
package syncutil

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/cenkalti/backoff/v7"
)

const retryInterval = 500 * time.Millisecond

// RetryUntilSuccess calls work until it succeeds or ctx ends. It logs each change of error once.
func RetryUntilSuccess(ctx context.Context, log *slog.Logger, action string, work func() error) {
	var logged string
	logChange := func(err error, _ time.Duration) {
		if err.Error() != logged {
			logged = err.Error()
			log.Warn("cannot "+action+"; retrying", "error", err)
		}
	}
	// With these options it fails only when ctx ends.
	_, _ = backoff.Retry(ctx, func() (struct{}, error) { return struct{}{}, work() },
		backoff.WithBackOff(backoff.NewConstantBackOff(retryInterval)), backoff.WithMaxElapsedTime(0), backoff.WithNotify(logChange))
}

// Sleep waits, and reports whether ctx is still live.
func Sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}

// Every calls work after each interval until ctx ends, and logs its failures.
func Every(ctx context.Context, log *slog.Logger, action string, interval time.Duration, work func() error) {
	for Sleep(ctx, interval) {
		if err := work(); err != nil && ctx.Err() == nil {
			log.Warn("cannot "+action, "error", err)
		}
	}
}

// Broadcaster signals all subscribers. The zero value is ready to use.
type Broadcaster struct {
	mu   sync.Mutex
	next chan struct{}
}

// Subscribe returns a channel that the next Broadcast closes. Call it before reading the shared
// state, to avoid a lost wakeup.
func (b *Broadcaster) Subscribe() <-chan struct{} {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.next == nil {
		b.next = make(chan struct{})
	}
	return b.next
}

// Broadcast signals the subscribers.
func (b *Broadcaster) Broadcast() {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.next != nil {
		close(b.next)
		b.next = nil
	}
}

// OnBroadcast does work until it succeeds, now and after each broadcast, until ctx ends.
func OnBroadcast(ctx context.Context, log *slog.Logger, action string, broadcaster *Broadcaster, work func() error) {
	for ctx.Err() == nil {
		signal := broadcaster.Subscribe()
		RetryUntilSuccess(ctx, log, action, work)
		select {
		case <-ctx.Done():
		case <-signal:
		}
	}
}
