package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tellwatt/tellwatt/internal/bus"
	"github.com/tellwatt/tellwatt/internal/hub"
	"github.com/tellwatt/tellwatt/internal/hub/auth"
	"github.com/tellwatt/tellwatt/internal/server/demo"
	"github.com/tellwatt/tellwatt/internal/store"
	"github.com/tellwatt/tellwatt/internal/store/datadir"
)

func (s *Server) startHub(ctx context.Context) error {
	db, err := store.Open(ctx, s.directory.Path(datadir.Database))
	if err != nil {
		return err
	}
	s.closers = append(s.closers, db.Close)
	if err := s.checkDataDirectory(db); err != nil {
		return err
	}
	if err := s.adoptRestoredJobs(db); err != nil {
		return err
	}
	listener, err := s.listen()
	if err != nil {
		return err
	}
	s.Auth = auth.New(db)
	s.Hub, err = hub.New(ctx, hub.Options{
		Store: db, Bus: s.bus, Storage: s.storage(), Directory: s.directory, Jobs: s.jobs, Log: s.log,
		URL: strings.TrimSuffix(cmp.Or(s.config.URL, s.URL), "/"), BlindAfter: s.config.BlindAfter, Fleet: s.config.NATS.URL != "",
	})
	if err == nil {
		err = s.applyConfigFile(ctx)
	}
	if err == nil {
		err = s.serveStoredRuns(ctx, db)
	}
	if err == nil && !s.config.Demo {
		err = demo.Clear(ctx, s.Hub)
	}
	if err != nil {
		listener.Close()
		return err
	}
	s.running.Go(s.Hub.Run)
	s.running.Go(func() { s.directory.ServeFlushRequests(ctx, s.log, s.Hub.Runs.Flush) })
	s.running.Go(func() { s.serve(ctx, listener) })
	if s.config.Demo {
		s.running.Go(func() { demo.Run(ctx, s.Hub, s.log) })
	}
	return nil
}

// checkDataDirectory refuses a database that has lost its content, and logs other lost parts.
func (s *Server) checkDataDirectory(db *store.Store) error {
	runs, runsErr := db.Runs(store.RunFilter{Limit: 1})
	machines, machinesErr := db.Machines()
	tokens, err := db.Tokens()
	if err := errors.Join(runsErr, machinesErr, err); err != nil {
		return err
	}
	if runs.Total+len(machines) == 0 && s.directory.CheckEmpty(datadir.Runs) != nil {
		return fmt.Errorf("the database %s is empty, but %s holds recordings; restore a backup to an empty directory, or move the recordings away to start anew",
			s.directory.Path(datadir.Database), s.directory.Path(datadir.Runs))
	}
	if path := s.directory.Path(datadir.Key); len(tokens) > 0 && s.directory.CheckEmpty(datadir.Key) == nil {
		s.log.Error("the signing key is missing, so a new one is created; earlier records verify only with the old public key", "path", path)
	}
	return nil
}

func (s *Server) serveStoredRuns(ctx context.Context, db *store.Store) error {
	runs := storedRunService{db, s.bus, s.jobs, s.directory}
	if s.hasNewStreams {
		if err := runs.restoreInputs(ctx, s.storage()); err != nil {
			return err
		}
	}
	return s.bus.ServeStoredRuns(ctx, func(query bus.StoredRunQuery) (bus.StoredRun, error) { return runs.handleQuery(ctx, query) })
}

// adoptRestoredJobs puts the jobs of a restored backup in the jobs directory, and records that path for the next backup.
func (s *Server) adoptRestoredJobs(db *store.Store) error {
	if err := s.jobs.Absorb(s.directory.Path(datadir.RestoredJobs)); err != nil {
		return fmt.Errorf("cannot move the restored jobs to %s; name another directory with --jobs: %w", s.jobs.Dir(), err)
	}
	path, err := s.directory.Relative(s.jobs.Dir())
	if stored, _ := db.JobsDirectory(); err != nil || stored == path {
		return err
	}
	return db.Update(func(tx store.Tx) error { return tx.PutJobsDirectory(path) })
}

func (s *Server) createFirstToken(ctx context.Context) error {
	tokens, err := s.Auth.Tokens()
	if err != nil || slices.ContainsFunc(tokens, func(token store.Token) bool { return token.Scope == store.Admin }) {
		return err
	}
	token, err := s.Auth.CreateToken(ctx, "admin", store.Admin)
	s.FirstToken = token.Secret
	return err
}
