package web

import (
	"errors"
	"net/http"
	"slices"

	"github.com/tellwatt/tellwatt/detect"
	"github.com/tellwatt/tellwatt/internal/capture/jobs"
	"github.com/tellwatt/tellwatt/internal/domain"
	"github.com/tellwatt/tellwatt/internal/hub/machines"
	"github.com/tellwatt/tellwatt/internal/hub/runs"
	"github.com/tellwatt/tellwatt/internal/report"
	"github.com/tellwatt/tellwatt/internal/store"
	"github.com/tellwatt/tellwatt/recording"
)

// trailPointCount is how many of a robot's latest positions are drawn on its path.
const trailPointCount = 25

// withMachine builds a page of the machine that the path names.
func (s *site) withMachine(build func(*http.Request, machines.Machine) (page, error)) func(*http.Request) (page, error) {
	return func(r *http.Request) (page, error) {
		m, err := s.hub.Machines.Get(r.PathValue("id"))
		if err != nil {
			return page{}, err
		}
		return build(r, m)
	}
}

// liveMachine is a machine with its active run, if any.
type liveMachine struct {
	machines.Machine
	run                  runs.Run
	comparison, evidence *report.Figure
	locationFigures      []report.Figure
	latest               store.List[store.Run]
	// jobs are those that can be named as the next, for a printer that does not say what it prints.
	jobs []jobs.Entry
}

// latestNotice skips the notices of a gap in the data unless the machine is still blind.
func (m liveMachine) latestNotice() (detect.Notice, bool) {
	for _, notice := range slices.Backward(m.run.Notices) {
		if notice.Kind != "gap" || m.Problem != "" {
			return notice, true
		}
	}
	return detect.Notice{}, false
}

func (s *site) livePage(r *http.Request, m machines.Machine) (page, error) {
	view := liveMachine{Machine: m}
	var err error
	if view.latest, err = s.listLatestRuns(m.ID, 5); err != nil {
		return page{}, err
	}
	if view.jobs, err = s.listNextJobOptions(m); err != nil {
		return page{}, err
	}
	// A worker may report a run before it is stored.
	if view.run, err = s.hub.Runs.Get(m.Run); err != nil && !errors.Is(err, domain.ErrNotFound) {
		return page{}, err
	}
	if view.run.Model != "" {
		if err := s.addLiveFigures(r, &view); err != nil {
			return page{}, err
		}
	}
	return page{m.Name, machinesSection, fastRefresh, liveView(view)}, nil
}

func (s *site) addLiveFigures(r *http.Request, view *liveMachine) error {
	points, err := s.hub.Machines.Plot(view.ID, 0)
	if err != nil {
		return err
	}
	// Nothing is compared while a printer heats up.
	points = points[max(slices.IndexFunc(points, func(p domain.Point) bool { return p.Compared }), 0):]
	excerpt := report.Excerpt{Readings: convertPoints(points)}
	for _, alert := range view.run.Findings {
		excerpt.Alerts = append(excerpt.Alerts, alert.Alert)
	}
	details, _ := s.describeModel(r.Context(), view.run.Model, view.ID) // The page's header reports a corrupt model.
	excerpt.Description = details.Description
	view.comparison = excerpt.Comparison(excerpt.Description.Quantity + ", as it happens.")
	view.evidence = excerpt.Evidence()
	if view.Kind == recording.Robot {
		excerpt.Readings = convertPoints(lastPoints(points, trailPointCount))
		view.locationFigures = excerpt.Paths(detect.Alert{})
	} else if view.run.Header.Job.Hash != "" {
		view.locationFigures = s.drawPart(r.Context(), "run "+view.Run, view.Run, max(view.Layer, 1), report.ProgressFigures)
	}
	return nil
}

func (s *site) listLatestRuns(machine string, n int) (store.List[store.Run], error) {
	return s.hub.Runs.List(store.RunFilter{Machine: machine, Limit: n})
}

// listNextJobOptions lists the trusted jobs if the machine is a printer with only a meter, or had a job
// named before its host was added.
func (s *site) listNextJobOptions(m machines.Machine) ([]jobs.Entry, error) {
	if m.NextJob == "" && (m.Kind != recording.Printer || len(m.Devices) != 1) {
		return nil, nil
	}
	return s.hub.Jobs.List()
}

func (s *site) setNextJob(_ http.ResponseWriter, r *http.Request) (formResult, error) {
	job, done := r.PostFormValue("job"), formResult{message: "The next print will be checked against that job."}
	if job == "" {
		done.message = "No job is named for the next print."
	}
	return done, s.hub.Machines.SetNextJob(r.Context(), r.PathValue("id"), job)
}
