package server

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"runtime/debug"

	"github.com/nats-io/nats.go"

	"github.com/tellwatt/tellwatt/internal/bus"
	"github.com/tellwatt/tellwatt/internal/server/config"
	"github.com/tellwatt/tellwatt/internal/store/datadir"
)

func (s *Server) connect(ctx context.Context) (err error) {
	if s.config.NATS.URL != "" {
		return s.joinFleet(ctx)
	}
	s.hasNewStreams = s.directory.CheckEmpty(datadir.NATS) == nil
	if s.bus, err = bus.Embed(s.directory.Path(datadir.NATS), s.log); err != nil {
		return err
	}
	s.closers = append(s.closers, s.bus.Close)
	// A hub does this too, but in the background, as a cluster may be out of reach.
	if err := s.bus.Prepare(ctx, s.storage()); err != nil {
		return fmt.Errorf("%s: %w", s.directory.Path(datadir.NATS), err)
	}
	return nil
}

func (s *Server) joinFleet(ctx context.Context) error {
	if os.Getenv("GOGC") == "" {
		gcPercent := 40
		if s.config.Has(config.Worker) {
			gcPercent = 20 // Its memory is mostly timelines, which hold no pointers to scan.
		}
		debug.SetGCPercent(gcPercent)
	}
	options, err := s.natsOptions()
	if err != nil {
		return err
	}
	if s.bus, err = bus.Connect(s.config.NATS.URL, s.log, options...); err != nil {
		return err
	}
	s.closers = append(s.closers, s.bus.Close)
	if _, err := os.Stat(s.directory.Path(datadir.NATS)); errors.Is(err, fs.ErrNotExist) || !s.config.Has(config.Hub) {
		return nil
	}
	if err := s.migrateToCluster(ctx); err != nil {
		return fmt.Errorf("cannot move the single box in %s to the cluster, so it is left as it was: %w", s.directory, err)
	}
	s.log.Info("moved the single box's runs under way to the cluster")
	return nil
}

// migrateToCluster hands the cluster what this directory's own NATS holds from its time as a single box.
func (s *Server) migrateToCluster(ctx context.Context) error {
	own := s.directory.Path(datadir.NATS)
	box, err := bus.Embed(own, s.log)
	if err != nil {
		return err
	}
	if err := errors.Join(s.bus.MigrateFrom(ctx, box, s.storage()), box.Close()); err != nil {
		return err
	}
	// The rename is atomic. The next start clears the scratch directory.
	return os.Rename(own, s.directory.Path(datadir.Scratch, datadir.NATS))
}

func (s *Server) natsOptions() ([]nats.Option, error) {
	c := s.config.NATS
	options := []nats.Option{nats.Name(fmt.Sprint("tellwatt ", s.config.Roles))}
	if c.NKey != "" {
		option, err := nats.NkeyOptionFromSeed(c.NKey)
		if err != nil {
			return nil, fmt.Errorf("nats: the key %s: %w", c.NKey, err)
		}
		options = append(options, option)
	}
	if c.Credentials != "" {
		options = append(options, nats.UserCredentials(c.Credentials))
	}
	if c.CA != "" {
		options = append(options, nats.RootCAs(c.CA))
	}
	if c.Certificate != "" {
		options = append(options, nats.ClientCert(c.Certificate, c.Key))
	}
	return options, nil
}

func (s *Server) storage() bus.Storage {
	return bus.Storage{Replicas: s.config.NATS.Replicas, SampleBytes: int64(s.config.NATS.BufferGigabytes * 1e9)}
}
