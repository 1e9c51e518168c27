package web

import (
	"context"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"golang.org/x/sync/singleflight"
)

// asyncCache holds values that are too slow to compute at each refresh of a page.
type asyncCache[Value any] struct {
	entries *lru.Cache[string, cacheEntry[Value]]
	// timeout is how long get waits for a computation.
	timeout time.Duration
	group   singleflight.Group
}

type cacheEntry[Value any] struct {
	value Value
	err   error
	// version identifies the input that value was computed from.
	version int
	isReady bool
}

func newAsyncCache[Value any](timeout time.Duration) *asyncCache[Value] {
	entries, _ := lru.New[string, cacheEntry[Value]](32) // Only a size under 1 fails.
	return &asyncCache[Value]{entries: entries, timeout: timeout}
}

// get returns the entry for key, and computes it again if it has another version or has failed. After
// the timeout it returns the previous entry, or an empty one, and the computation continues.
func (c *asyncCache[Value]) get(ctx context.Context, key string, version int, compute func(context.Context) (Value, error)) cacheEntry[Value] {
	if entry, ok := c.entries.Get(key); ok && entry.version == version && entry.err == nil {
		return entry
	}
	done := c.group.DoChan(key, func() (any, error) {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 10*time.Minute)
		defer cancel()
		value, err := compute(ctx)
		return c.entries.Add(key, cacheEntry[Value]{value, err, version, true}), nil
	})
	select {
	case <-done:
	case <-time.After(c.timeout):
	}
	entry, _ := c.entries.Get(key)
	return entry
}
