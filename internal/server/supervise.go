package server

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"time"

	"github.com/tellwatt/tellwatt/internal/server/config"
	"github.com/tellwatt/tellwatt/internal/store/datadir"
	"github.com/tellwatt/tellwatt/internal/syncutil"
)

// Serve runs a server until ctx ends, and calls started whenever it listens. The embedded NATS
// stays down after a full disk, so Serve starts everything again once there is free space.
func Serve(ctx context.Context, c config.Config, log *slog.Logger, started func(*Server)) error {
	s, err := Start(c, log)
	if err != nil {
		return err
	}
	started(s)
	for syncutil.Sleep(ctx, 5*time.Second) {
		failure := s.bus.StorageFailure()
		if failure == nil || !hasFreeSpace(s.directory) {
			continue
		}
		log.Warn("starting again, now that the disk can be written", "after", failure)
		if err := s.Close(); err != nil {
			log.Warn("the server did not stop cleanly", "error", err)
		}
		if s, err = Start(c, log); err != nil {
			return err
		}
		started(s)
		if err := s.Hub.AnnounceStorageRecovery(); err != nil {
			log.Warn("cannot announce the recovery", "error", err)
		}
	}
	return s.Close()
}

// hasFreeSpace reports whether the directory has enough free space for a start.
func hasFreeSpace(directory datadir.Directory) bool {
	const requiredBytes = 16 << 20
	path := directory.Path(datadir.Scratch, "room")
	return errors.Join(os.WriteFile(path, make([]byte, requiredBytes), 0o600), os.Remove(path)) == nil
}
