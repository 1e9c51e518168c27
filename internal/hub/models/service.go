// Package models owns the models table and the model files. It trains models and arms machines with them.
package models

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"os"
	"slices"
	"time"

	"github.com/tellwatt/tellwatt/internal/domain"
	"github.com/tellwatt/tellwatt/internal/hub/auth"
	"github.com/tellwatt/tellwatt/internal/report"
	"github.com/tellwatt/tellwatt/internal/store"
	"github.com/tellwatt/tellwatt/internal/store/datadir"
	"github.com/tellwatt/tellwatt/model"
	"github.com/tellwatt/tellwatt/recording"
)

// Service manages models. Set its exported fields before use.
type Service struct {
	Store     *store.Store
	Directory datadir.Directory
	Log       *slog.Logger
	// Go runs a training in the background, under a context that ends when the hub stops.
	Go func(func(context.Context))

	Machines interface {
		Row(id string) (store.Machine, error)
		UpdateRow(ctx context.Context, id, action, detail string, change func(store.Tx, *store.Machine) error) error
		RepublishModel(ctx context.Context, modelID string)
	}
	Runs interface {
		Load(ctx context.Context, run store.Run, maxSamples int) (recording.Run, error)
		Check(context.Context, *model.File, store.Run) (report.Report, error)
		MarkTrained(tx store.Tx, id string) error
	}

	priorID   string
	trainings trainings
}

// List returns a page of the models, newest first.
func (s *Service) List(page store.Page) (store.List[store.Model], error) { return s.Store.Models(page) }

// Get describes one model.
func (s *Service) Get(id string) (store.Model, error) { return s.Store.Model(id) }

// ReadFile returns a model as the file that `tellwatt check` takes.
func (s *Service) ReadFile(id string) ([]byte, error) {
	if _, err := s.Store.Model(id); err != nil {
		return nil, err
	}
	return s.Directory.ReadModel(id)
}

// Load decodes a model, for what Get leaves out, such as a robot's learned paths.
func (s *Service) Load(id string) (*model.File, error) {
	data, err := s.ReadFile(id)
	if err != nil {
		return nil, err
	}
	return model.Unmarshal(data)
}

// Add stores a model file that `tellwatt train` wrote. It replaces a corrupt copy of the same model.
func (s *Service) Add(ctx context.Context, content io.Reader) (store.Model, error) {
	data, err := io.ReadAll(http.MaxBytesReader(nil, io.NopCloser(content), model.MaxFileBytes))
	if err != nil {
		return store.Model{}, domain.Invalid("%w", err)
	}
	file, err := model.Unmarshal(data)
	if err != nil {
		return store.Model{}, domain.Invalid("%w", err)
	}
	added, err := s.writeFile(ctx, file, data)
	if err != nil {
		return added, err
	}
	if existing, err := s.Store.Model(added.ID); !errors.Is(err, domain.ErrNotFound) {
		return existing, err
	}
	return added, auth.UpdateWithAudit(ctx, s.Store, "add model", "", store.FormatModelID(added.ID), func(tx store.Tx) error { return tx.PutModel(added) })
}

// InstallPrior stores the built-in model of untrained printers like any other, so that their runs can
// be checked again after an upgrade. It returns the model's ID even with an error. Call it once.
func (s *Service) InstallPrior(ctx context.Context) (string, error) {
	file := model.Prior()
	data, err := file.Marshal()
	if err != nil {
		return "", err
	}
	s.priorID = fmt.Sprintf("%x", sha256.Sum256(data))
	if _, err := s.ReadFile(s.priorID); err == nil {
		return s.priorID, nil
	}
	prior, err := s.writeFile(ctx, file, data)
	if prior.IsPrior = true; err == nil {
		err = s.Store.Update(func(tx store.Tx) error { return tx.PutModel(prior) })
	}
	return s.priorID, err
}

// writeFile writes a model's file, and returns its row for the caller to store.
func (s *Service) writeFile(ctx context.Context, file *model.File, data []byte) (store.Model, error) {
	id, err := s.Directory.PutModel(data)
	if err == nil {
		s.Machines.RepublishModel(ctx, id)
	}
	return store.Model{
		ID: id, Kind: file.Kind, Method: file.Method, Created: time.Now().UTC(), By: auth.TokenFrom(ctx).Name, Description: file.Describe(),
	}, err
}

// ReassignMachine moves the models that were trained on a machine to another ID.
func (s *Service) ReassignMachine(tx store.Tx, oldID, newID string) error {
	tx.AfterCommit(func() { s.trainings.forgetFinished(oldID) })
	return tx.ReassignModels(oldID, newID)
}

// DeleteUnused deletes the models that nothing needs, of those last trained or uploaded before a time.
func (s *Service) DeleteUnused(ctx context.Context, before time.Time) error {
	candidates, err := s.Directory.ModelsBefore(before)
	excludeNeeded := func(reader store.Reader) error {
		needed, err := reader.NeededModels()
		candidates = slices.DeleteFunc(candidates, func(id string) bool { return id == s.priorID || slices.Contains(needed, id) })
		return err
	}
	// The query scans every run, so it is first made outside a transaction. That seldom leaves a candidate.
	if err := errors.Join(err, excludeNeeded(s.Store.Reader)); err != nil || len(candidates) == 0 {
		return err
	}
	err = s.Store.Update(func(tx store.Tx) error {
		err := excludeNeeded(tx.Reader)
		for _, id := range candidates {
			err = errors.Join(err, tx.DeleteModel(id), auth.Audit(ctx, tx, "delete unused model", "", store.FormatModelID(id)))
		}
		return err
	})
	if err != nil {
		return err
	}
	for _, id := range candidates {
		err = errors.Join(err, os.Remove(s.Directory.ModelPath(id)))
	}
	return err
}
