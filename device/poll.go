package device

import (
	"context"
	"fmt"
	"net"
	"time"
)

// Poll calls poll at once and then at an even rate, until it fails or ctx ends. A slow response skips
// polls; they do not pile up.
func Poll(ctx context.Context, pollInterval time.Duration, poll func() error) error {
	ticker := time.NewTicker(pollInterval)
	defer ticker.Stop()
	for {
		if err := poll(); err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-ticker.C:
		}
	}
}

// DialFunc opens a connection, as net.Dialer.DialContext does.
type DialFunc func(ctx context.Context, network, address string) (net.Conn, error)

type dialerKey struct{}

// WithDialer returns a context in which drivers connect through dial, such as to an in-memory network.
func WithDialer(ctx context.Context, dial DialFunc) context.Context {
	return context.WithValue(ctx, dialerKey{}, dial)
}

// DialContext connects through the dialer of ctx, or the system's network if it has none.
func DialContext(ctx context.Context, network, address string) (net.Conn, error) {
	if dial, ok := ctx.Value(dialerKey{}).(DialFunc); ok {
		return dial(ctx, network, address)
	}
	return new(net.Dialer).DialContext(ctx, network, address)
}

// Dial opens a TCP connection that is closed when ctx ends, which frees a blocked read.
func Dial(ctx context.Context, hostPort string) (net.Conn, error) {
	conn, err := DialContext(ctx, "tcp", hostPort)
	if err != nil {
		return nil, err
	}
	context.AfterFunc(ctx, func() { conn.Close() })
	return conn, nil
}

// PollUntil asks until a command has had its effect, asking fails or ctx ends.
func PollUntil(ctx context.Context, done func() (bool, error)) error {
	const pollInterval = 200 * time.Millisecond
	for {
		if ok, err := done(); ok || err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("the machine has not obeyed: %w", context.Cause(ctx))
		case <-time.After(pollInterval):
		}
	}
}
