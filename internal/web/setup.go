package web

import (
	"cmp"
	"context"
	"log/slog"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/tellwatt/tellwatt/internal/capture/doctor"
	"github.com/tellwatt/tellwatt/internal/capture/jobs"
	"github.com/tellwatt/tellwatt/internal/domain"
	"github.com/tellwatt/tellwatt/internal/hub"
	"github.com/tellwatt/tellwatt/internal/hub/machines"
)

// setup holds a machine's progress through the set-up steps.
type setup struct {
	training
	diagnosis diagnosis
	jobs      []jobs.Entry
	sinks     int
}

func (s *site) setupPage(_ *http.Request, m machines.Machine) (page, error) {
	trained, trainingErr := s.loadTrainingState(m, 5)
	trusted, jobsErr := s.hub.Jobs.List()
	sinks, sinksErr := s.hub.Notify.ListSinks()
	view := setup{trained, s.diagnosisRunner.get(m), trusted, len(sinks)}
	return page{m.Name + ": set-up", machinesSection, fastRefresh, setupView(view)}, cmp.Or(trainingErr, jobsErr, sinksErr)
}

func (s setup) isConnected() bool {
	if len(s.Devices) == 0 {
		return s.runs.Total > 0
	}
	for _, device := range s.Health {
		if !device.Up {
			return false
		}
	}
	return len(s.Health) > 0
}

// diagnosisDuration is long enough to walk to the printer and switch its bed on.
const diagnosisDuration = 30 * time.Second

// diagnosis is the doctor's latest result for a machine.
type diagnosis struct {
	// devices holds the diagnosed URLs. The report is invalid for others.
	devices []string
	started time.Time
	running bool
	report  doctor.Report
	failure string
}

// diagnosisRunner runs diagnoses in the background, so that the page shows the readings meanwhile.
type diagnosisRunner struct {
	hub *hub.Hub
	log *slog.Logger

	mu     sync.Mutex
	latest map[string]diagnosis
}

func newDiagnosisRunner(h *hub.Hub, log *slog.Logger) *diagnosisRunner {
	return &diagnosisRunner{hub: h, log: log, latest: map[string]diagnosis{}}
}

func (c *diagnosisRunner) get(m machines.Machine) diagnosis {
	c.mu.Lock()
	defer c.mu.Unlock()
	if latest := c.latest[m.ID]; slices.Equal(latest.devices, m.Devices) {
		return latest
	}
	return diagnosis{}
}

func (c *diagnosisRunner) start(ctx context.Context, m machines.Machine) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if latest := c.latest[m.ID]; latest.running && slices.Equal(latest.devices, m.Devices) {
		return
	}
	now := diagnosis{devices: m.Devices, started: time.Now(), running: true}
	c.latest[m.ID] = now
	go func() {
		var err error
		if now.report, err = c.hub.Machines.DiagnoseDevices(context.WithoutCancel(ctx), m.ID, diagnosisDuration); err != nil {
			_, now.failure = domain.MapToHTTPError(c.log, err)
		}
		now.running = false
		c.mu.Lock()
		defer c.mu.Unlock()
		if c.latest[m.ID].started.Equal(now.started) {
			c.latest[m.ID] = now
		}
	}()
}

// discard drops a machine's diagnosis. A changed secret does not show in its redacted URLs.
func (c *diagnosisRunner) discard(id string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.latest, id)
}

func (s *site) startDiagnosis(_ http.ResponseWriter, r *http.Request) (formResult, error) {
	m, err := s.hub.Machines.Get(r.PathValue("id"))
	if err == nil {
		s.diagnosisRunner.start(r.Context(), m)
	}
	return formResult{}, err
}

func serveCalibration(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("Content-Disposition", "attachment")
	_, _ = w.Write(doctor.Calibration()) // The client has disconnected.
}
