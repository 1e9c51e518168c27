package models

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/tellwatt/tellwatt/detect"
	"github.com/tellwatt/tellwatt/internal/domain"
	"github.com/tellwatt/tellwatt/internal/store"
	"github.com/tellwatt/tellwatt/recording"
)

// maxUndoCount is how many earlier models a machine remembers.
const maxUndoCount = 20

// ErrForeignModel refuses to arm a printer with a model that does not describe it. No two printers
// draw the same power, so that would raise false alarms.
var ErrForeignModel = domain.Conflict("adapt it to this printer: mark a good run, and train with this model to start from")

// Arm makes a model check a machine's later runs. With no model named, it is the machine's own, or
// the physical priors for a printer that has none.
func (s *Service) Arm(ctx context.Context, id, modelID string) error {
	row, err := s.Machines.Row(id)
	if err != nil {
		return err
	}
	if row.Kind == recording.Printer && modelID != "" && modelID != row.Model && !slices.Contains(row.Earlier, modelID) {
		if err := s.checkFit(ctx, row, modelID); err != nil {
			return err
		}
	}
	return s.Machines.UpdateRow(ctx, id, "arm", store.FormatModelID(modelID), func(tx store.Tx, row *store.Machine) error {
		if modelID != "" {
			tx.AfterCommit(func() { s.trainings.forgetFinished(id) })
		}
		return armRow(tx, row, modelID)
	})
}

// checkFit refuses another printer's model, and an uploaded one that raises an alert on one of
// this printer's latest good or clean runs.
func (s *Service) checkFit(ctx context.Context, row store.Machine, modelID string) error {
	candidate, err := s.Store.Model(modelID)
	switch {
	case err != nil || candidate.Machine == row.ID || candidate.Kind != row.Kind:
		return err
	case candidate.Machine != "":
		return fmt.Errorf("the model was trained on another printer; %w", ErrForeignModel)
	}
	file, err := s.Load(modelID)
	if err != nil {
		return err
	}
	latest, err := s.Store.Runs(store.RunFilter{Machine: row.ID, Limit: previewRunCount})
	for _, run := range latest.Items {
		if !run.Sealed || (!run.Good && run.Assessment.Verdict != detect.Clean) {
			continue
		}
		if preview := s.previewRun(ctx, file, run); preview.After == detect.Tampered {
			return fmt.Errorf("the model raises a false alarm on %s; %w", run.Title(), ErrForeignModel)
		}
	}
	return cmp.Or(err, ctx.Err())
}

// Configure arms a machine with the model that the configuration file names, once. What users do
// after that stands until the file names another.
func (s *Service) Configure(ctx context.Context, id, modelID string) error {
	if row, err := s.Machines.Row(id); err != nil || row.FileModel == modelID {
		return err
	}
	return s.Machines.UpdateRow(ctx, id, "arm", store.FormatModelID(modelID), func(tx store.Tx, row *store.Machine) error {
		row.FileModel = modelID
		return armRow(tx, row, modelID)
	})
}

func armRow(tx store.Tx, row *store.Machine, modelID string) error {
	if modelID == "" && row.Model == "" && row.Kind != recording.Printer {
		return domain.Conflict("%s has no model yet; train it first", row.Name)
	}
	if row.Armed = true; modelID == "" || modelID == row.Model {
		return nil
	}
	selected, err := tx.Model(modelID)
	if err != nil {
		return err
	}
	if selected.Kind != row.Kind {
		return domain.Invalid("the model is for a %s, but %s is a %s", selected.Kind, row.Name, row.Kind)
	}
	row.Earlier = slices.Concat(row.Earlier[max(0, len(row.Earlier)+1-maxUndoCount):], []string{row.Model})
	row.Model = modelID
	return nil
}

// Disarm stops a machine's alarms at once. Its runs are still recorded.
func (s *Service) Disarm(ctx context.Context, id string) error {
	return s.Machines.UpdateRow(ctx, id, "disarm", "", func(_ store.Tx, row *store.Machine) error {
		row.Armed = false
		return nil
	})
}

// UndoTraining restores the model that a machine had before its current one.
func (s *Service) UndoTraining(ctx context.Context, id string) error {
	return s.Machines.UpdateRow(ctx, id, "undo training", "", func(tx store.Tx, row *store.Machine) error {
		tx.AfterCommit(func() { s.trainings.forgetFinished(id) })
		if len(row.Earlier) == 0 {
			return domain.Conflict("%s has no earlier model", row.Name)
		}
		last := len(row.Earlier) - 1
		row.Model, row.Earlier = row.Earlier[last], row.Earlier[:last]
		row.Armed = row.Armed && (row.Model != "" || row.Kind == recording.Printer)
		return nil
	})
}
