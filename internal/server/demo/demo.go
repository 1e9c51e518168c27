// Package demo runs the simulated machines of `tellwatt serve --demo`. They use the hub as any
// user would: they push their samples, and are trained on their own first runs.
package demo

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/tellwatt/tellwatt/internal/domain"
	"github.com/tellwatt/tellwatt/internal/hub"
	"github.com/tellwatt/tellwatt/internal/hub/machines"
	"github.com/tellwatt/tellwatt/internal/hub/models"
	"github.com/tellwatt/tellwatt/internal/hub/runs"
	"github.com/tellwatt/tellwatt/internal/store"
	"github.com/tellwatt/tellwatt/internal/syncutil"
	"github.com/tellwatt/tellwatt/recording"
)

const (
	group        = "Simulated"
	pushInterval = 250 * time.Millisecond
	pushSamples  = 4000
)

// simulator makes one machine's runs.
type simulator interface {
	// trainingRuns returns the runs to train on, all in the past.
	trainingRuns() ([]recording.Run, error)
	trainingRequest() models.TrainingRequest
	// begin starts the next run, so that it is well under way by now.
	begin(now float64) (runs.RunStart, error)
	// next returns the run's next sample, or false at its end.
	next() (recording.Sample, bool)
	sabotage() (string, error)
}

type machine struct {
	spec store.MachineSpec
	// mu guards the simulator, and running, which says that it is in a run.
	mu      sync.Mutex
	running bool
	simulator
}

type registry map[string]*machine

func newRegistry() registry {
	simulated := registry{}
	add := func(id, name string, kind recording.Kind, s simulator) {
		simulated[id] = &machine{spec: store.MachineSpec{ID: id, Name: name, Group: group, Kind: kind}, simulator: s}
	}
	add("demo-printer-1", "Demo printer 1", recording.Printer, &printer{build: 1})
	add("demo-printer-2", "Demo printer 2", recording.Printer, &printer{build: 2})
	add("demo-robot", "Demo robot", recording.Robot, &robot{})
	return simulated
}

// isSimulated distinguishes a simulated machine from one of the user's that has its ID.
func isSimulated(m machines.Machine) bool {
	return m.Group == group && len(m.Devices) == 0 && !m.FromFile
}

// Clear deletes the machines of an earlier demo, which would otherwise go blind, and their finished runs.
func Clear(ctx context.Context, h *hub.Hub) error {
	for id := range newRegistry() {
		if known, err := h.Machines.Get(id); err != nil || !isSimulated(known) {
			continue
		}
		runs, err := h.Runs.List(store.RunFilter{Machine: id})
		err = errors.Join(err, h.Machines.Delete(ctx, id))
		for _, run := range runs.Items {
			if run.Sealed {
				err = errors.Join(err, h.Runs.Delete(ctx, run.ID))
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// Run adds the simulated machines to a hub, and keeps them running until ctx ends.
func Run(ctx context.Context, h *hub.Hub, log *slog.Logger) {
	simulated := newRegistry()
	maps.DeleteFunc(simulated, func(id string, _ *machine) bool {
		known, err := h.Machines.Get(id)
		return err == nil && !isSimulated(known)
	})
	h.Machines.SetDemo(simulated)
	var all sync.WaitGroup
	defer all.Wait()
	for id, m := range simulated {
		all.Go(func() {
			syncutil.RetryUntilSuccess(ctx, log, "prepare "+id, func() error { return m.prepare(ctx, h) })
			syncutil.RetryUntilSuccess(ctx, log, "simulate "+id, func() error {
				for {
					if err := m.playRun(ctx, h); errors.Is(err, domain.ErrNotFound) {
						return nil // Someone has deleted the machine.
					} else if err != nil {
						return err
					}
				}
			})
		})
	}
}

func (s registry) Simulates(id string) bool { return s[id] != nil }

func (s registry) Sabotage(id string) (string, error) {
	m := s[id]
	m.mu.Lock()
	defer m.mu.Unlock()
	if !m.running {
		return "", domain.Conflict("%s is not at work yet", m.spec.Name)
	}
	return m.sabotage()
}

// prepare adds and trains the machine, unless an earlier start has.
func (m *machine) prepare(ctx context.Context, h *hub.Hub) error {
	known, err := h.Machines.Get(m.spec.ID)
	if errors.Is(err, domain.ErrNotFound) {
		known, err = h.Machines.Add(ctx, m.spec)
	}
	if err != nil || known.Model != "" {
		return err
	}
	trainingRuns, err := m.trainingRuns()
	if err != nil {
		return err
	}
	for _, trainingRun := range trainingRuns {
		if err := m.record(ctx, h, trainingRun); err != nil {
			return err
		}
	}
	training, err := h.Models.Train(ctx, m.spec.ID, m.trainingRequest())
	for err == nil && training.State == models.TrainingRunning && syncutil.Sleep(ctx, pushInterval) {
		training, err = h.Models.Training(m.spec.ID)
	}
	if training.State == models.TrainingFailed {
		// Trying again would only pile up runs. The machine's page shows what went wrong.
		return nil
	}
	return err
}

func (m *machine) record(ctx context.Context, h *hub.Hub, trainingRun recording.Run) error {
	id, err := h.Runs.BeginPush(ctx, m.spec.ID, newRunStart(trainingRun.Header))
	if err != nil {
		return err
	}
	if err := m.push(ctx, h, trainingRun.Samples); err != nil {
		return err
	}
	if _, err := h.Runs.EndPush(ctx, m.spec.ID); err != nil {
		return err
	}
	for syncutil.Sleep(ctx, 20*time.Millisecond) {
		if run, _ := h.Runs.Get(id); run.Sealed {
			return h.Runs.MarkGood(ctx, id, true)
		}
	}
	return ctx.Err()
}

func newRunStart(header recording.Header) runs.RunStart {
	start := runs.RunStart{Layout: header.Layout, Trusted: header.Job}
	if header.Job != nil {
		start.Job = "demo-part.gcode"
	}
	return start
}

func (m *machine) push(ctx context.Context, h *hub.Hub, samples []recording.Sample) error {
	for part := range slices.Chunk(samples, pushSamples) {
		_, err := h.Runs.Push(ctx, m.spec.ID, func(domain.RunHeader) ([]recording.Sample, error) { return part, nil })
		if err != nil {
			return err
		}
	}
	return ctx.Err()
}

// playRun plays one run in real time.
func (m *machine) playRun(ctx context.Context, h *hub.Hub) error {
	m.mu.Lock()
	start, err := m.begin(now())
	m.running = err == nil
	m.mu.Unlock()
	if err != nil {
		return err
	}
	if _, err := h.Runs.BeginPush(ctx, m.spec.ID, start); err != nil {
		return err
	}
	for more := true; more; {
		var due []recording.Sample
		due, more = m.takeDueSamples(now())
		if len(due) > 0 {
			syncutil.Sleep(ctx, time.Duration((due[len(due)-1].Time-now())*float64(time.Second)))
		}
		if err := m.push(ctx, h, due); err != nil {
			return err
		}
	}
	_, err = h.Runs.EndPush(ctx, m.spec.ID)
	return err
}

// takeDueSamples returns the samples up to the next push, and whether more will follow.
func (m *machine) takeDueSamples(time float64) (due []recording.Sample, more bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for len(due) == 0 || due[len(due)-1].Time < time+pushInterval.Seconds() {
		sample, ok := m.next()
		if !ok {
			return due, false
		}
		due = append(due, sample)
	}
	return due, true
}

func now() float64 { return float64(time.Now().UnixMilli()) / 1e3 }
