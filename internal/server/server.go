// Package server puts the roles together in one process, which tests can start and stop.
package server

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"

	"github.com/tellwatt/tellwatt/internal/bus"
	"github.com/tellwatt/tellwatt/internal/capture/jobs"
	"github.com/tellwatt/tellwatt/internal/collector"
	"github.com/tellwatt/tellwatt/internal/hub"
	"github.com/tellwatt/tellwatt/internal/hub/auth"
	"github.com/tellwatt/tellwatt/internal/server/config"
	"github.com/tellwatt/tellwatt/internal/store/datadir"
	"github.com/tellwatt/tellwatt/internal/worker"
)

// Server is the roles of one process, running.
type Server struct {
	// URL is where the hub listens. It is empty, and Hub and Auth are nil, if this is not the hub.
	URL  string
	Hub  *hub.Hub
	Auth *auth.Auth
	// FirstToken is the secret of the admin token that this start made, if there was none.
	FirstToken string

	config    config.Config
	directory datadir.Directory
	bus       *bus.Bus
	jobs      *jobs.Store
	log       *slog.Logger
	stop      context.CancelFunc
	running   sync.WaitGroup
	closers   []func() error
	// hasNewStreams says that the embedded NATS started without files.
	hasNewStreams bool
}

// Start starts the roles that the configuration names. They work until Close.
func Start(c config.Config, log *slog.Logger) (*Server, error) {
	c, err := CompleteConfig(c)
	if err != nil {
		return nil, err
	}
	ctx, stop := context.WithCancel(context.Background())
	s := &Server{config: c, directory: datadir.Directory(c.Data), log: log, stop: stop}
	if err := s.start(ctx); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

func (s *Server) start(ctx context.Context) error {
	release, err := s.directory.Lock()
	if err != nil {
		return err
	}
	s.closers = append(s.closers, release)
	if s.config.Jobs == "" {
		if s.config.Jobs, err = jobs.DefaultDir(); err != nil {
			s.config.Jobs = s.directory.Path("jobs") // A service may have no home.
		}
	}
	if err := jobs.ValidateDir(s.config.Jobs); err != nil {
		return err
	}
	s.jobs = jobs.Open(s.config.Jobs)
	if err := s.connect(ctx); err != nil {
		return err
	}
	if s.config.Has(config.Hub) {
		if err := s.startHub(ctx); err != nil {
			return err
		}
	}
	if s.config.Has(config.Worker) {
		s.running.Go(func() { worker.New(s.bus, s.directory.Path(datadir.Scratch), s.log).Run(ctx) })
	}
	if s.config.Has(config.Collector) {
		if err := s.startCollector(ctx); err != nil {
			return err
		}
	}
	if s.Auth != nil {
		// This comes last, so that a start that fails never makes a token that nobody sees.
		return s.createFirstToken(ctx)
	}
	return nil
}

func (s *Server) startCollector(ctx context.Context) error {
	c, err := collector.Open(s.config.Collector, s.bus, s.directory.Path(datadir.Spool), s.jobs, s.log)
	if err != nil {
		return err
	}
	if !s.config.Has(config.Hub) {
		c.MirrorJobs(s.directory.Path(datadir.HubJobs))
	}
	s.closers = append(s.closers, c.Close)
	s.running.Go(func() { c.Run(ctx) })
	return nil
}

// Close stops the roles, and waits until what they held is safe.
func (s *Server) Close() (err error) {
	s.stop()
	s.running.Wait()
	for _, closer := range slices.Backward(s.closers) {
		err = errors.Join(err, closer())
	}
	s.closers = nil
	return err
}
