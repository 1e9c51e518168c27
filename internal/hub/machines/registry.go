package machines

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/tellwatt/tellwatt/device"
	"github.com/tellwatt/tellwatt/internal/bus"
	"github.com/tellwatt/tellwatt/internal/domain"
	"github.com/tellwatt/tellwatt/internal/store"
)

// registry holds each machine's row and latest reports in memory.
type registry struct {
	mu      sync.Mutex
	entries map[string]*entry
}

// entry holds the facts from which a machine's status is derived.
type entry struct {
	store.Machine
	// redactedDevices is cached, since redacting a URL opens its driver.
	redactedDevices         []string
	health                  bus.Health
	monitor                 bus.MonitorStatus
	healthTime, monitorTime time.Time
	plot                    []domain.Point
	// joblessRun is the ID of the latest print that has no trusted job.
	joblessRun string
	// isModelCorrupt says that the file of the assigned model could not be published to the workers.
	isModelCorrupt bool
	// transitionStart is when the machine's blindness began to differ from what was announced.
	transitionStart time.Time
}

func newNotFoundError(id string) error { return fmt.Errorf("machine %.80q %w", id, domain.ErrNotFound) }

func (r *registry) put(row store.Machine) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.entries == nil {
		r.entries = map[string]*entry{}
	}
	now := time.Now()
	if r.entries[row.ID] == nil {
		// The report timeout starts now.
		r.entries[row.ID] = &entry{healthTime: now, monitorTime: now}
	}
	e := r.entries[row.ID]
	if !slices.Equal(e.Devices, row.Devices) {
		// No collector would ever clear the problems of a removed device.
		e.health, e.healthTime = bus.Health{}, now
	}
	e.Machine, e.redactedDevices = row, make([]string, len(row.Devices))
	for i, url := range row.Devices {
		e.redactedDevices[i] = device.Redact(url)
	}
}

func (r *registry) remove(id string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.entries, id)
}

// withEntry calls visit on a machine's entry, under the lock.
func (r *registry) withEntry(id string, visit func(*entry)) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	e := r.entries[id]
	if e == nil {
		return newNotFoundError(id)
	}
	visit(e)
	return nil
}

// forEach calls visit on every entry, under the lock.
func (r *registry) forEach(visit func(*entry)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, e := range r.entries {
		visit(e)
	}
}

func (r *registry) updateMonitors(reports []bus.MonitorStatus) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, report := range reports {
		e := r.entries[report.Machine]
		if e == nil {
			continue
		}
		// A new run may be on an earlier clock, and a takeover repeats some points.
		for len(report.Points) > 0 && len(e.plot) > 0 && e.plot[len(e.plot)-1].Time >= report.Points[0].Time {
			e.plot = e.plot[:len(e.plot)-1]
		}
		e.plot, report.Points = bus.AppendPoints(e.plot, report.Points...), nil
		e.monitor, e.monitorTime = report, time.Now()
	}
}

// UpdateHealth takes a collector's reports. It ignores those about another collector's machines.
func (s *Service) UpdateHealth(collector string, reports []bus.Health) {
	s.registry.mu.Lock()
	defer s.registry.mu.Unlock()
	for _, health := range reports {
		if e := s.registry.entries[health.Machine]; e != nil && e.Collector == collector {
			e.health, e.healthTime = health, time.Now()
		}
	}
}

// SetActiveRun takes the run that a machine has begun or resumed.
func (s *Service) SetActiveRun(run store.Run) {
	if run.Header.IsJobless() {
		_ = s.registry.withEntry(run.Machine, func(e *entry) { e.joblessRun = run.ID }) // It may have been deleted.
	}
}

// Row returns a machine's stored row, with its secrets.
func (s *Service) Row(id string) (row store.Machine, err error) {
	err = s.registry.withEntry(id, func(e *entry) { row = e.Machine })
	return row, err
}

// Rows returns all stored rows, with their secrets, in no order.
func (s *Service) Rows() (rows []store.Machine) {
	s.registry.forEach(func(e *entry) { rows = append(rows, e.Machine) })
	return rows
}

// archiveInfix separates a deleted machine's ID from the time at which a new machine took that ID.
const archiveInfix = "-deleted-"

// Name returns a machine's name. That of a deleted machine comes from the audit log.
func (s *Service) Name(id string) string {
	if row, err := s.Row(id); err == nil {
		return row.Name
	}
	originalID, _, _ := strings.Cut(id, archiveInfix)
	name, _ := s.Store.DeletedMachineName(id) // The entry may have expired.
	return cmp.Or(name, originalID) + " (deleted)"
}

// MonitorStatus returns the latest report of a machine's worker, or the zero value.
func (s *Service) MonitorStatus(id string) (status bus.MonitorStatus) {
	_ = s.registry.withEntry(id, func(e *entry) { status = e.monitor })
	return status
}

// CurrentValues returns a copy of a machine's raw readings, or nil if they are stale.
func (s *Service) CurrentValues(id string) (values []bus.Value) {
	_ = s.registry.withEntry(id, func(e *entry) {
		if time.Since(e.healthTime) < 2*bus.StatusInterval {
			values = slices.Clone(e.health.Values)
		}
	})
	return values
}

// Plot returns a machine's latest points after a time, oldest first.
func (s *Service) Plot(id string, after float64) (points []domain.Point, err error) {
	err = s.registry.withEntry(id, func(e *entry) {
		points = slices.DeleteFunc(append([]domain.Point{}, e.plot...), func(p domain.Point) bool { return p.Time <= after })
	})
	return points, err
}
