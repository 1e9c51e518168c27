package models

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tellwatt/tellwatt/detect"
	"github.com/tellwatt/tellwatt/internal/domain"
	"github.com/tellwatt/tellwatt/internal/hub/auth"
	"github.com/tellwatt/tellwatt/internal/store"
	"github.com/tellwatt/tellwatt/recording"
	"github.com/tellwatt/tellwatt/robot/cycle"
)

// AdjustmentRequest changes a robot's model without training it again.
type AdjustmentRequest struct {
	TouchUp      *TouchUpRequest `json:"touch_up,omitempty"`
	Regions      []cycle.Region  `json:"regions,omitempty" maxItems:"100" doc:"Tolerances in the model's unit. One without a center applies everywhere; one without a tolerance accepts any target within its radius"`
	ClearRegions bool            `json:"clear_regions,omitempty" doc:"Remove the model's regions first"`
	Override     *[2]float64     `json:"override,omitempty" doc:"The allowed range of the speed override, in percent"`
	Note         string          `json:"note,omitempty" doc:"The reason, for the audit log"`
}

// TouchUpRequest approves that one stop has been taught again.
type TouchUpRequest struct {
	Run     string `json:"run" doc:"A run of this machine with a cycle after the touch-up"`
	Stop    int    `json:"stop" minimum:"1" doc:"The stop's number, as alerts give it"`
	Program string `json:"program,omitempty" doc:"Needed if the model has several"`
}

// Adjust replaces a robot's model with an adjusted copy, and audits the change. UndoTraining reverts it.
func (s *Service) Adjust(ctx context.Context, id string, request AdjustmentRequest) (store.Model, error) {
	row, err := s.Machines.Row(id)
	if err = cmp.Or(err, domain.ValidateLength("note", request.Note, domain.MaxTextBytes)); err != nil {
		return store.Model{}, err
	}
	if row.Model == "" {
		return store.Model{}, domain.Conflict("%s has no model yet; train it first", row.Name)
	}
	original, originalErr := s.Store.Model(row.Model)
	file, fileErr := s.Load(row.Model)
	touchUp, touchUpErr := s.loadTouchUp(ctx, row, request.TouchUp)
	if err := cmp.Or(originalErr, fileErr, touchUpErr); err != nil {
		return store.Model{}, err
	}
	note := fmt.Sprintf("%s, %s: %s", auth.TokenFrom(ctx).Name, time.Now().Format(time.DateOnly), request.Note)
	file, description, err := file.Adjust(cycle.Adjustment{
		Regions: request.Regions, ClearRegions: request.ClearRegions, Override: request.Override, TouchUp: touchUp, Note: strings.TrimSuffix(note, ": "),
	})
	if err != nil {
		return store.Model{}, domain.Invalid("%w", err)
	}
	data, err := file.Marshal()
	if err != nil {
		return store.Model{}, err
	}
	adjusted, err := s.writeFile(ctx, file, data)
	if err != nil {
		return store.Model{}, err
	}
	adjusted.Machine, adjusted.Runs, adjusted.Description.LeftOut = id, original.Runs, original.Description.LeftOut
	adjusted.From, adjusted.Robot, adjusted.Program = original.From, original.Robot, original.Program
	return adjusted, s.Machines.UpdateRow(ctx, id, "adjust model", description+" It is now "+store.FormatModelID(adjusted.ID)+".", func(tx store.Tx, row *store.Machine) error {
		if row.Model != original.ID {
			return domain.Conflict("the model of %s has changed meanwhile, so nothing was adjusted", row.Name)
		}
		tx.AfterCommit(func() { s.trainings.forgetFinished(id) })
		wasArmed := row.Armed
		err := errors.Join(tx.PutModel(adjusted), armRow(tx, row, adjusted.ID))
		if row.Armed = wasArmed; touchUp != nil {
			err = errors.Join(err, s.Runs.MarkTrained(tx, request.TouchUp.Run))
		}
		return err
	})
}

// loadTouchUp returns nil if request is nil.
func (s *Service) loadTouchUp(ctx context.Context, row store.Machine, request *TouchUpRequest) (*cycle.TouchUp, error) {
	if request == nil {
		return nil, nil
	}
	run, err := s.Store.Run(request.Run)
	if err != nil {
		return nil, err
	}
	if run.Machine != row.ID {
		return nil, domain.InvalidField("run", "%s is not a run of %s", run.Title(), row.Name)
	}
	loaded, err := s.Runs.Load(ctx, run, 0)
	alerts, alertsErr := s.Store.Alerts(store.AlertFilter{Run: run.ID})
	// The offset is averaged over the recording, so the cycles before the first path alert are dropped.
	for _, alert := range slices.Backward(alerts.Items) {
		if alert.Cause == detect.Path {
			loaded.Samples = slices.DeleteFunc(loaded.Samples, func(sample recording.Sample) bool { return sample.Time < alert.Since })
			break
		}
	}
	return &cycle.TouchUp{Stop: request.Stop, Program: request.Program, Run: loaded}, cmp.Or(err, alertsErr)
}
