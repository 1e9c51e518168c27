package datadir

import (
	"context"
	"log/slog"
	"os"
	"time"

	"github.com/gofrs/flock"

	"github.com/tellwatt/tellwatt/internal/syncutil"
)

// A backup runs in another process and has no token. It creates the file flushRequest to have the
// hub write its buffered samples to the database, and the hub deletes that file when it is done.
const (
	flushRequest      = "flush-request"
	flushPollInterval = 250 * time.Millisecond
	flushTimeout      = 10 * time.Second
)

// RequestFlush reports whether a server holds the directory and has flushed within flushTimeout.
func (f Directory) RequestFlush(ctx context.Context) bool {
	probe := flock.New(f.Path(lockFile), flock.SetFlag(os.O_RDONLY))
	if isFree, err := probe.TryRLock(); err != nil || isFree {
		_ = probe.Close() // The lock ends with the process in any case.
		return false
	}
	path := f.Path(Scratch, flushRequest)
	if os.WriteFile(path, nil, 0o600) != nil {
		return false
	}
	ctx, cancel := context.WithTimeout(ctx, flushTimeout)
	defer cancel()
	for syncutil.Sleep(ctx, flushPollInterval/10) {
		if _, err := os.Stat(path); err != nil {
			return true
		}
	}
	return false
}

// ServeFlushRequests calls flush for each RequestFlush until ctx ends.
func (f Directory) ServeFlushRequests(ctx context.Context, log *slog.Logger, flush func() error) {
	path := f.Path(Scratch, flushRequest)
	syncutil.Every(ctx, log, "store samples for a backup", flushPollInterval, func() error {
		// The wait lets the hub read what was acknowledged just before the request.
		if _, err := os.Stat(path); err != nil || !syncutil.Sleep(ctx, flushPollInterval) {
			return nil //nolint:nilerr // There is no request.
		}
		if err := flush(); err != nil {
			return err
		}
		return os.Remove(path)
	})
}
