package web

import (
	"cmp"
	"errors"
	"mime/multipart"
	"net/http"
	"slices"

	"github.com/tellwatt/tellwatt/detect"
	"github.com/tellwatt/tellwatt/internal/hub/machines"
	"github.com/tellwatt/tellwatt/internal/hub/models"
	"github.com/tellwatt/tellwatt/internal/report"
	"github.com/tellwatt/tellwatt/internal/store"
	"github.com/tellwatt/tellwatt/recording"
)

const (
	// maxGoodRuns is the limit of runs in one training.
	maxGoodRuns     = 50
	maxModelOptions = 50
)

// training is a machine with its model, and what it could learn from.
type training struct {
	machines.Machine
	progress models.Training
	// candidate is a model that has been trained, but is not in use. Either may be empty.
	current, candidate store.Model
	runs               store.List[store.Run]
	goodRuns           int
	machineName        nameResolver
}

func (s *site) loadTrainingState(m machines.Machine, runLimit int) (training, error) {
	t := training{Machine: m, machineName: s.hub.Machines.Name}
	var progressErr, runsErr, currentErr, candidateErr error
	t.progress, progressErr = s.hub.Models.Training(m.ID)
	t.runs, runsErr = s.listLatestRuns(m.ID, runLimit)
	marked, markedErr := s.hub.Runs.List(store.RunFilter{Machine: m.ID, Good: true, Limit: maxGoodRuns})
	// Only a robot is trained on a run under way.
	t.goodRuns = len(slices.DeleteFunc(marked.Items, func(run store.Run) bool { return run.Ended.IsZero() && m.Kind == recording.Printer }))
	if m.Model != "" {
		t.current, currentErr = s.hub.Models.Get(m.Model)
	}
	if id := t.progress.Model; id != "" && id != m.Model {
		t.candidate, candidateErr = s.hub.Models.Get(id)
	}
	return t, cmp.Or(progressErr, runsErr, markedErr, currentErr, candidateErr)
}

func (t training) running() bool { return t.progress.State == models.TrainingRunning }

// canUndo is false for a first model, since undoing that would leave the machine without a trained model.
func (t training) canUndo() bool { return len(t.Earlier) > 0 && t.Earlier[len(t.Earlier)-1] != "" }

func (s *site) trainingPage(r *http.Request, m machines.Machine) (page, error) {
	t, err := s.loadTrainingState(m, 10)
	if err != nil {
		return page{}, err
	}
	stored, err := s.hub.Models.List(store.Page{Limit: maxModelOptions})
	others := slices.DeleteFunc(stored.Items, func(other store.Model) bool { return other.Kind != m.Kind })
	// Retraining would drop a starting model that is too old to be listed.
	if base, err := s.hub.Models.Get(t.current.From); err == nil && !slices.ContainsFunc(others, func(other store.Model) bool { return other.ID == base.ID }) {
		others = append(others, base)
	}
	details, _ := s.describeModel(r.Context(), m.Model, m.ID) // A corrupt model is replaced on this page.
	return page{m.Name + ": training", machinesSection, fastRefresh, trainingView(t, details, others)}, err
}

func (t training) modelName(m store.Model) string {
	origin := "Uploaded"
	if m.Machine != "" {
		origin = t.machineName(m.Machine)
	}
	return joinWithDots(origin, m.Created.Local().Format(dateTimeLayout), m.Method, shortHash(m.ID))
}

var limitationsByKind = map[recording.Kind][]string{
	recording.Printer: {
		"A job that was bad before you gave it to tellwatt.",
		"A change that takes the same time and heat, if the printer also lies about its job.",
	},
	recording.Robot: {
		"A controller that forges its feed, unless the sensors are independent.",
		"A tool or a part that differs while the motion and the channels do not.",
	},
}

// listCapabilities lists the changes that a model can and cannot detect.
func listCapabilities(m store.Model) (seen, undetectable []string) {
	for _, s := range m.Description.Sensitivities {
		if s.Size == 0 {
			undetectable = append(undetectable, capitalize(report.SensitivityText(s)))
		} else {
			seen = append(seen, capitalize(report.SensitivityText(s)))
		}
	}
	return seen, slices.Concat(undetectable, []string{"Smaller changes, and any that was already there in training."}, limitationsByKind[m.Kind])
}

// countNewlyMissed counts the past runs that were found tampered, and that m would not flag.
func countNewlyMissed(m store.Model) (missed int) {
	for _, run := range m.Preview {
		if run.Before == detect.Tampered && run.After != detect.Tampered && !run.Trained {
			missed++
		}
	}
	return missed
}

func (s *site) train(_ http.ResponseWriter, r *http.Request) (formResult, error) {
	_, err := s.hub.Models.Train(r.Context(), r.PathValue("id"), models.TrainingRequest{
		Method: r.PostFormValue("method"), From: r.PostFormValue("from"), Robot: r.PostFormValue("robot"),
		Program: r.PostFormValue("program"), Preview: r.PostFormValue("preview") != "", Afresh: true,
	})
	return formResult{}, err
}

func (s *site) arm(_ http.ResponseWriter, r *http.Request) (formResult, error) {
	return s.armOrAdapt(r, r.PostFormValue("model"))
}

// armOrAdapt arms a machine with a model, or starts to adapt and preview one that does not fit it.
func (s *site) armOrAdapt(r *http.Request, modelID string) (formResult, error) {
	err := s.hub.Models.Arm(r.Context(), r.PathValue("id"), modelID)
	if errors.Is(err, models.ErrForeignModel) {
		if _, trainErr := s.hub.Models.Train(r.Context(), r.PathValue("id"), models.TrainingRequest{From: modelID, Afresh: true, Preview: true}); trainErr == nil {
			return formResult{message: "Not armed yet: the model is being adapted to this printer, and you will see a preview."}, nil
		}
	}
	return formResult{message: "Armed. This model checks every later run."}, err
}

// trainOnRun marks a run as good, and starts a training with a preview.
func (s *site) trainOnRun(_ http.ResponseWriter, r *http.Request) (formResult, error) {
	run, err := s.hub.Runs.Get(r.PathValue("id"))
	if err == nil {
		err = s.hub.Runs.MarkGood(r.Context(), run.ID, true)
	}
	if err == nil {
		_, err = s.hub.Models.Train(r.Context(), run.Machine, models.TrainingRequest{Preview: true})
	}
	return formResult{next: machineLink(run.Machine, "training"), message: "Marked as good. Training has started."}, err
}

func (s *site) disarm(_ http.ResponseWriter, r *http.Request) (formResult, error) {
	err := s.hub.Models.Disarm(r.Context(), r.PathValue("id"))
	return formResult{message: "Disarmed. Runs are still recorded."}, err
}

func (s *site) undoTraining(_ http.ResponseWriter, r *http.Request) (formResult, error) {
	err := s.hub.Models.UndoTraining(r.Context(), r.PathValue("id"))
	return formResult{message: "The last change is undone."}, err
}

func (s *site) uploadModel(_ http.ResponseWriter, r *http.Request) (result formResult, err error) {
	err = forEachFile(r, func(file *multipart.Part) error {
		added, err := s.hub.Models.Add(r.Context(), file)
		if err == nil {
			result, err = s.armOrAdapt(r, added.ID)
		}
		return err
	})
	return result, err
}
