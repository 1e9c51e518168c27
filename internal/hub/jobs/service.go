// Package jobs owns the trusted job files, and distributes them to a fleet's collectors.
package jobs

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"log/slog"
	"net/http"

	"github.com/tellwatt/tellwatt/gcode"
	"github.com/tellwatt/tellwatt/internal/bus"
	"github.com/tellwatt/tellwatt/internal/capture/jobs"
	"github.com/tellwatt/tellwatt/internal/domain"
	"github.com/tellwatt/tellwatt/internal/hub/auth"
	"github.com/tellwatt/tellwatt/internal/store"
)

// Service manages trusted jobs. Set its exported fields before use.
type Service struct {
	Store *store.Store
	Bus   *bus.Bus
	Files *jobs.Store
	Log   *slog.Logger
	// Fleet says that collectors may be on other hosts, and so need copies of the jobs.
	Fleet bool

	Machines interface {
		SetJobList(hash string)
		ClearNextJob(ctx context.Context, jobID string)
	}

	distribution distribution
}

// List returns the trusted jobs, newest first.
func (s *Service) List() ([]jobs.Entry, error) { return s.Files.List() }

// Find returns the trusted job with this name or ID, and its name.
func (s *Service) Find(nameOrID string) (*gcode.Job, string, error) {
	trusted, err := s.Files.Find(nameOrID)
	if err != nil {
		return nil, "", classifyError(err)
	}
	return trusted.Job, trusted.Name, nil
}

// Add stores G-code as a trusted job, under the name that the printer will show. It runs no slicer.
func (s *Service) Add(ctx context.Context, name string, content io.Reader) (jobs.Entry, error) {
	entry, err := s.Files.Add(name, http.MaxBytesReader(nil, io.NopCloser(content), domain.MaxJobBytes))
	if err != nil {
		return entry, classifyError(err)
	}
	defer s.propagateChange(ctx)
	return entry, auth.UpdateWithAudit(ctx, s.Store, "add job", "", store.FormatJobID(entry.ID), nil)
}

// Remove deletes the trusted job with this ID, or every version with this name.
func (s *Service) Remove(ctx context.Context, nameOrID string) error {
	removed, err := s.Files.Remove(nameOrID)
	for _, entry := range removed {
		s.Machines.ClearNextJob(ctx, entry.ID)
	}
	if err != nil {
		return classifyError(err)
	}
	defer s.propagateChange(ctx)
	return auth.UpdateWithAudit(ctx, s.Store, "remove job", "", store.FormatJobID(nameOrID), nil)
}

// classifyError attributes an error to the request, unless it is one of the file system.
func classifyError(err error) error {
	if _, isPathError := errors.AsType[*fs.PathError](err); isPathError {
		return err
	}
	if errors.Is(err, jobs.ErrNotFound) {
		return domain.New(http.StatusNotFound, "%w", err)
	}
	return domain.Invalid("%w", err)
}
