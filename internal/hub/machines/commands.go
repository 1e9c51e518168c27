package machines

import (
	"cmp"
	"context"
	"encoding/json"
	"net/http"
	"time"

	"github.com/tellwatt/tellwatt/internal/bus"
	"github.com/tellwatt/tellwatt/internal/capture/doctor"
	"github.com/tellwatt/tellwatt/internal/domain"
	"github.com/tellwatt/tellwatt/internal/hub/auth"
	"github.com/tellwatt/tellwatt/internal/store"
	"github.com/tellwatt/tellwatt/internal/syncutil"
)

// commandTimeout is above the minute that a host may take to park the head.
const commandTimeout = 90 * time.Second

// SendCommand sends a command to its machine's collector.
func (s *Service) SendCommand(ctx context.Context, command bus.Command) (json.RawMessage, error) {
	row, err := s.Row(command.Machine)
	if err != nil {
		return nil, err
	}
	if row.Collector == bus.PushCollector {
		return nil, domain.Conflict("%s has no devices; its samples are pushed", row.Name)
	}
	ctx, cancel := context.WithTimeout(ctx, commandTimeout+command.Duration)
	defer cancel()
	result, err := s.Bus.SendCommand(ctx, row.Collector, command)
	if err != nil {
		return nil, domain.New(http.StatusBadGateway, "%w", err)
	}
	return result, nil
}

// MaxDiagnosisDuration is the longest that the doctor listens for.
const MaxDiagnosisDuration = time.Minute

// DiagnoseDevices has the doctor listen to a machine's devices for a while, and returns its advice.
func (s *Service) DiagnoseDevices(ctx context.Context, id string, duration time.Duration) (report doctor.Report, err error) {
	if duration <= 0 || duration > MaxDiagnosisDuration {
		return report, domain.Invalid("the doctor listens for up to a minute")
	}
	s.waitForDeviceReport(ctx, id)
	response, err := s.SendCommand(ctx, bus.Command{Verb: bus.Diagnose, Machine: id, Duration: duration})
	if err == nil {
		err = json.Unmarshal(response, &report)
	}
	return report, err
}

// waitForDeviceReport waits until the collector has reported since the machine's devices last changed.
// A command sent before that may reach the capture of the previous devices.
func (s *Service) waitForDeviceReport(ctx context.Context, id string) {
	for isPending := true; isPending && syncutil.Sleep(ctx, 50*time.Millisecond); {
		isPending = false
		_ = s.registry.withEntry(id, func(e *entry) {
			isPending = len(e.health.Devices) < len(e.Devices) && time.Since(e.healthTime) < 2*bus.StatusInterval
		})
	}
}

// SetNextJob names the trusted job of a printer's next print, for one that does not say what it
// prints. The collector keeps it until that print begins. An empty job clears it.
func (s *Service) SetNextJob(ctx context.Context, id, job string) error {
	s.waitForDeviceReport(ctx, id)
	response, err := s.SendCommand(ctx, bus.Command{Verb: bus.SetNextJob, Machine: id, Job: job})
	if err != nil {
		return err
	}
	// The collector's next report would show it only a second later.
	_ = s.registry.withEntry(id, func(e *entry) { _ = json.Unmarshal(response, &e.health.NextJob) })
	return auth.UpdateWithAudit(ctx, s.Store, "name the next job", id, cmp.Or(store.FormatJobID(job), "none"), nil)
}

// ClearNextJob clears a job from the machines for which it is named. A collector that cannot be
// reached finds at the next print that the job is gone.
func (s *Service) ClearNextJob(ctx context.Context, jobID string) {
	for _, row := range s.Rows() {
		var nextJob string
		_ = s.registry.withEntry(row.ID, func(e *entry) { nextJob = e.health.NextJob })
		if nextJob == jobID {
			_ = s.SetNextJob(ctx, row.ID, "")
		}
	}
}

// Demo runs simulated machines.
type Demo interface {
	Simulates(machine string) bool
	// Sabotage attacks a simulated machine, and says how in a sentence.
	Sabotage(machine string) (string, error)
}

// SetDemo says what runs the simulated machines.
func (s *Service) SetDemo(demo Demo) { s.demo.Store(&demo) }

func (s *Service) isSimulated(id string) bool {
	demo := s.demo.Load()
	return demo != nil && (*demo).Simulates(id)
}

// Sabotage attacks one of the demo's machines, and says how in a sentence.
func (s *Service) Sabotage(ctx context.Context, id string) (string, error) {
	if !s.isSimulated(id) {
		return "", domain.Conflict("only the machines of serve --demo can be sabotaged")
	}
	description, err := (*s.demo.Load()).Sabotage(id)
	if err != nil {
		return "", err
	}
	return description, auth.UpdateWithAudit(ctx, s.Store, "sabotage", id, description, nil)
}
