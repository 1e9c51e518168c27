package models

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"slices"
	"strings"
	"sync"

	"github.com/tellwatt/tellwatt/detect"
	"github.com/tellwatt/tellwatt/internal/domain"
	"github.com/tellwatt/tellwatt/internal/hub/auth"
	"github.com/tellwatt/tellwatt/internal/store"
	"github.com/tellwatt/tellwatt/model"
	"github.com/tellwatt/tellwatt/recording"
	"github.com/tellwatt/tellwatt/recording/fileio"
	"github.com/tellwatt/tellwatt/robot/kinematics"
)

const (
	// Training holds its runs in memory, so it takes the newest good ones up to these limits.
	maxTrainingRuns  = 50
	maxTrainingBytes = 200 << 20
	previewRunCount  = 20
)

// TrainingRequest says how to train a machine. The zero value learns from its good runs as its
// present model did, and arms it.
type TrainingRequest struct {
	Runs    []string `json:"runs,omitempty" maxItems:"50" doc:"The runs to learn from, if not those marked as good"`
	Method  string   `json:"method,omitempty"`
	From    string   `json:"from,omitempty" doc:"A model to adapt to this printer, or to add this robot program to"`
	Robot   string   `json:"robot,omitempty" doc:"A built-in arm, for millimetres at the tool"`
	Program string   `json:"program,omitempty" maxLength:"100" doc:"A name for the robot's task"`
	Afresh  bool     `json:"afresh,omitempty" doc:"Do not take the method, from, robot and program that are left out from the present model"`
	Preview bool     `json:"preview,omitempty" doc:"Make the model and its preview, but do not arm the machine with it"`
}

// withDefaults fills in what was left out from the model that this training replaces.
func (r TrainingRequest) withDefaults(current store.Model) TrainingRequest {
	r.Robot, r.Program = cmp.Or(r.Robot, current.Robot), cmp.Or(r.Program, current.Program)
	if r.From == "" && (r.Method == "" || r.Method == current.Method) {
		r.Method, r.From = current.Method, current.From
	}
	return r
}

// TrainingState says how far a training has progressed.
type TrainingState string

// The states of a training. A machine that has had none since the hub started has NoTraining.
const (
	NoTraining      TrainingState = "none"
	TrainingRunning TrainingState = "running"
	TrainingDone    TrainingState = "done"
	TrainingFailed  TrainingState = "failed"
)

// Training is a machine's latest training.
type Training struct {
	State TrainingState `json:"state" enum:"none,running,done,failed"`
	Stage string        `json:"stage,omitempty"`
	Done  int           `json:"done,omitempty"`
	Total int           `json:"total,omitempty"`
	Model string        `json:"model,omitempty" doc:"The new model, once done"`
	Error string        `json:"error,omitempty"`
}

// trainings holds each machine's latest training.
type trainings struct {
	// runMu lets one training run at a time.
	runMu sync.Mutex

	mu     sync.Mutex
	latest map[string]Training
}

func (t *trainings) set(id string, training Training) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.latest[id] = training
}

// tryStart marks a machine's training as running, unless one is.
func (t *trainings) tryStart(id string) (Training, bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.latest[id].State == TrainingRunning {
		return Training{}, false
	}
	if t.latest == nil {
		t.latest = map[string]Training{}
	}
	t.latest[id] = Training{State: TrainingRunning, Stage: "waiting"}
	return t.latest[id], true
}

// forgetFinished drops a result that a later choice of model has superseded.
func (t *trainings) forgetFinished(id string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.latest[id].State != TrainingRunning {
		delete(t.latest, id)
	}
}

// Training returns a machine's latest training.
func (s *Service) Training(id string) (Training, error) {
	_, err := s.Machines.Row(id)
	s.trainings.mu.Lock()
	defer s.trainings.mu.Unlock()
	return cmp.Or(s.trainings.latest[id], Training{State: NoTraining}), err
}

// Train starts to train a machine. Poll Training for the result.
func (s *Service) Train(ctx context.Context, id string, request TrainingRequest) (Training, error) {
	row, err := s.Machines.Row(id)
	if err != nil {
		return Training{}, err
	}
	if current, err := s.Store.Model(row.Model); err == nil && current.Machine == id && !request.Afresh {
		request = request.withDefaults(current)
	}
	settings, err := s.buildSettings(row, request)
	if err != nil {
		return Training{}, err
	}
	runs, err := s.selectRuns(row, request.Runs)
	if err != nil {
		return Training{}, err
	}
	training, isStarted := s.trainings.tryStart(id)
	if !isStarted {
		return Training{}, domain.Conflict("%s is being trained already", row.Name)
	}
	settings.Progress = func(stage string, done, total int) {
		s.trainings.set(id, Training{State: TrainingRunning, Stage: stage, Done: done, Total: total})
	}
	token := auth.TokenFrom(ctx)
	s.Go(func(ctx context.Context) {
		defer func() {
			if cause := recover(); cause != nil {
				s.Log.Error("a training panicked", "machine", id, "panic", cause, "stack", string(debug.Stack()))
				s.trainings.set(id, Training{State: TrainingFailed, Error: fmt.Sprintf("the training crashed: %v", cause)})
			}
		}()
		modelID, err := s.runTraining(auth.WithToken(ctx, token), row, runs, settings, request)
		if err != nil {
			_, text := domain.MapToHTTPError(s.Log, err)
			s.trainings.set(id, Training{State: TrainingFailed, Error: text})
			return
		}
		s.trainings.set(id, Training{State: TrainingDone, Model: modelID})
	})
	return training, nil
}

func (s *Service) buildSettings(row store.Machine, request TrainingRequest) (settings model.Settings, err error) {
	settings = model.Settings{Method: request.Method, Program: request.Program}
	if _, err := settings.NewMethod(row.Kind); err != nil {
		return settings, domain.Invalid("%w", err)
	}
	if request.Robot != "" {
		// Any other name would be read as a path on the server.
		if !slices.Contains(kinematics.Names(), request.Robot) {
			return settings, domain.Invalid("the built-in arms are %s", strings.Join(kinematics.Names(), ", "))
		}
		if settings.Arm, err = kinematics.Load(request.Robot); err != nil {
			return settings, err
		}
	}
	if request.From != "" {
		from, err := s.Load(request.From)
		if err != nil {
			return settings, err
		}
		settings.From = from.For(row.ID)
		settings.From.Machines = nil
	}
	return settings, nil
}

// selectRuns returns the runs to learn from, oldest first.
func (s *Service) selectRuns(row store.Machine, ids []string) (runs []store.Run, err error) {
	var totalBytes int64
	for _, id := range ids {
		run, err := s.Store.Run(id)
		if err != nil {
			return nil, err
		}
		if totalBytes += run.Bytes; totalBytes > maxTrainingBytes && len(runs) > 0 {
			return nil, domain.Invalid("these runs hold more than %d MiB; train on fewer", maxTrainingBytes>>20)
		}
		runs = append(runs, run)
	}
	if len(ids) == 0 {
		good, err := s.Store.Runs(store.RunFilter{Machine: row.ID, Good: true, Limit: maxTrainingRuns})
		if err != nil {
			return nil, err
		}
		for _, run := range good.Items {
			if totalBytes += run.Bytes; totalBytes <= maxTrainingBytes || len(runs) == 0 {
				runs = slices.Insert(runs, 0, run)
			}
		}
	}
	if len(runs) == 0 {
		return nil, domain.Conflict("mark at least one of %s's finished runs as good first", row.Name)
	}
	// A robot's cycles so far can be learned from, but part of a print cannot.
	if index := slices.IndexFunc(runs, func(run store.Run) bool { return run.Ended.IsZero() }); index >= 0 && row.Kind == recording.Printer {
		return nil, domain.Conflict("%s has not ended yet; train once it has, or leave it out", runs[index].Title())
	}
	return runs, nil
}

func (s *Service) runTraining(ctx context.Context, row store.Machine, runs []store.Run, settings model.Settings, request TrainingRequest) (string, error) {
	s.trainings.runMu.Lock()
	defer s.trainings.runMu.Unlock()
	file, err := s.fitModel(ctx, runs, settings)
	if err != nil {
		return "", err
	}
	data, err := file.Marshal()
	if err != nil {
		return "", err
	}
	trained, err := s.writeFile(ctx, file, data)
	if err != nil {
		return "", err
	}
	trained.Machine, trained.From, trained.Robot, trained.Program = row.ID, request.From, request.Robot, request.Program
	var titles []string
	for _, run := range runs {
		trained.Runs, titles = append(trained.Runs, run.ID), append(titles, run.Title())
	}
	if trained.Preview, err = s.previewLatestRuns(ctx, file, trained, settings.Progress); err != nil {
		return "", err
	}
	if current, _ := s.Machines.Row(row.ID); !current.Created.Equal(row.Created) {
		return "", domain.Conflict("the machine was deleted during its training")
	}
	detail := store.FormatModelID(trained.ID) + " from " + strings.Join(titles, "; ")
	err = auth.UpdateWithAudit(ctx, s.Store, "train", row.ID, detail, func(tx store.Tx) (err error) {
		for _, id := range trained.Runs {
			if isUsed, _ := trained.UsedRun(id); isUsed {
				err = errors.Join(err, s.Runs.MarkTrained(tx, id))
			}
		}
		return errors.Join(err, tx.PutModel(trained))
	})
	if err == nil && !request.Preview {
		err = s.Arm(ctx, row.ID, trained.ID)
	}
	return trained.ID, err
}

func (s *Service) fitModel(ctx context.Context, runs []store.Run, settings model.Settings) (file *model.File, err error) {
	// The runs share the limit, but each keeps enough of it to hold whole cycles.
	maxSamples := settings.LimitSamples(fileio.Options{}).MaxRobotSamples / min(len(runs), 6)
	loaded := make([]recording.Run, len(runs))
	for i, run := range runs {
		settings.Progress("reading runs", i, len(runs))
		if loaded[i], err = s.Runs.Load(ctx, run, maxSamples); err != nil {
			return nil, err
		}
	}
	file, err = model.Train(ctx, loaded, settings)
	if runErr, ok := errors.AsType[*detect.RunError](err); ok {
		return nil, domain.Invalid("%s: %w", runs[runErr.Run].Title(), err)
	}
	if err != nil {
		return nil, domain.Invalid("%w", err)
	}
	return file, nil
}

// previewLatestRuns checks the machine's latest runs with a new model.
func (s *Service) previewLatestRuns(ctx context.Context, file *model.File, trained store.Model, progress func(string, int, int)) ([]store.PreviewedRun, error) {
	latest, err := s.Store.Runs(store.RunFilter{Machine: trained.Machine, Limit: previewRunCount})
	var previews []store.PreviewedRun
	for i, run := range latest.Items {
		if !run.Sealed {
			continue
		}
		progress("checking past runs", i, len(latest.Items))
		preview := s.previewRun(ctx, file, run)
		preview.Trained, preview.LeftOut = trained.UsedRun(run.ID)
		previews = append(previews, preview)
	}
	return previews, errors.Join(err, ctx.Err())
}

func (s *Service) previewRun(ctx context.Context, file *model.File, run store.Run) store.PreviewedRun {
	preview := store.PreviewedRun{Run: run.ID, Started: run.Started, Job: run.Header.Job.Name, Before: run.Assessment.Verdict, After: detect.Inconclusive}
	checked, err := s.Runs.Check(ctx, file, run)
	switch result := checked.Result; {
	case err != nil:
		preview.Reason = err.Error()
	case len(result.Alerts) > 0:
		preview.After, preview.Reason = result.Verdict, result.Alerts[0].Message
	default:
		preview.After, preview.Reason = result.Verdict, strings.Join(result.NotChecked, " ")
	}
	return preview
}
