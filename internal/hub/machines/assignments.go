package machines

import (
	"bytes"
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tellwatt/tellwatt/internal/bus"
	"github.com/tellwatt/tellwatt/internal/store"
	"github.com/tellwatt/tellwatt/internal/syncutil"
)

// assignmentConcurrency keeps a start with a thousand machines from waiting for a thousand round trips.
const assignmentConcurrency = 64

// assignments is what this process has published to the collectors and workers.
type assignments struct {
	stale    syncutil.Broadcaster
	captures bus.CaptureRegistry

	mu                 sync.Mutex
	published          map[string]bus.MonitorAssignment
	preparedCollectors map[string]bool
	// isPruned says that NATS holds no assignments but the published ones.
	isPruned bool
}

// SetJobList names the list of trusted jobs for all collectors.
func (s *Service) SetJobList(hash string) { s.assignments.captures.SetJobs(hash) }

// propagateChange reconciles before the request returns, or else leaves that to Run.
func (s *Service) propagateChange(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	if !s.assignments.isStarted() || !s.Bus.Connected() || s.reconcileAssignments(ctx) != nil {
		s.assignments.stale.Broadcast()
	}
}

// isStarted reports whether a first reconciliation has begun. Before that, the configuration file
// may be only partly applied.
func (a *assignments) isStarted() bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.published != nil
}

// EnsureAssigned returns once the workers have a machine's current assignment. A run that began
// before that would get the wrong model, or none.
func (s *Service) EnsureAssigned(ctx context.Context, row store.Machine) error {
	_, desired := s.buildAssignments(row)
	s.assignments.mu.Lock()
	published := s.assignments.published[row.ID]
	s.assignments.mu.Unlock()
	if published == desired {
		return nil
	}
	return s.reconcileAssignments(ctx)
}

// RepublishModel publishes a model's file again, after it has been rewritten.
func (s *Service) RepublishModel(ctx context.Context, modelID string) {
	s.assignments.mu.Lock()
	for id, assignment := range s.assignments.published {
		if assignment.Model == modelID {
			s.assignments.published[id] = bus.MonitorAssignment{Address: assignment.Address, Model: "stale"}
		}
	}
	s.assignments.mu.Unlock()
	s.propagateChange(ctx)
}

// reconcileAssignments brings NATS into line with the database.
func (s *Service) reconcileAssignments(ctx context.Context) error {
	a := &s.assignments
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.published == nil {
		a.published, a.preparedCollectors = map[string]bus.MonitorAssignment{}, map[string]bool{}
	}
	var addresses []bus.Address
	var captures []bus.CaptureAssignment
	var changed []bus.MonitorAssignment
	for _, row := range s.Rows() {
		capture, desired := s.buildAssignments(row)
		addresses, captures = append(addresses, desired.Address), append(captures, capture)
		if published, exists := a.published[row.ID]; desired != published {
			a.isPruned = a.isPruned && (!exists || published.Address == desired.Address)
			changed = append(changed, desired)
		}
	}
	for batch := range slices.Chunk(changed, assignmentConcurrency) {
		if err := s.publishAssignments(ctx, batch); err != nil {
			return err
		}
	}
	for id := range a.published {
		if _, err := s.Row(id); err != nil {
			delete(a.published, id)
			a.isPruned = false
		}
	}
	// Collectors are updated last, so that no run begins before its model is known.
	if a.captures.Set(captures); a.isPruned {
		return nil
	}
	err := s.Bus.DeleteOtherMachines(ctx, addresses)
	a.isPruned = err == nil
	return err
}

func (s *Service) buildAssignments(row store.Machine) (bus.CaptureAssignment, bus.MonitorAssignment) {
	monitor := bus.MonitorAssignment{Collector: row.Collector, Machine: row.ID}
	if row.Armed {
		monitor.Model = cmp.Or(row.Model, s.PriorModelID)
	}
	return bus.CaptureAssignment{
		Address: monitor.Address, Created: row.Created.UnixMilli(), Devices: row.Devices,
		RunLimit: time.Duration(row.RunMinutes * float64(time.Minute)), BusyWatts: row.BusyWatts, Tolerances: s.ResolveTolerances(row),
	}, monitor
}

func (s *Service) publishAssignments(ctx context.Context, batch []bus.MonitorAssignment) error {
	for _, assignment := range batch {
		if !s.assignments.preparedCollectors[assignment.Collector] {
			if err := s.Bus.Jobs(assignment.Collector).Prepare(ctx, s.Storage); err != nil {
				return err
			}
			s.assignments.preparedCollectors[assignment.Collector] = true
		}
	}
	var group errgroup.Group
	for _, assignment := range batch {
		group.Go(func() error { return s.publishAssignment(ctx, assignment) })
	}
	if err := group.Wait(); err != nil {
		return err
	}
	for _, assignment := range batch {
		s.assignments.published[assignment.Machine] = assignment
	}
	return nil
}

// publishAssignment publishes an assignment and its model. A corrupt model is left out, since the
// object store would keep it under the hash of the intact one; the other machines must not wait for it.
func (s *Service) publishAssignment(ctx context.Context, assignment bus.MonitorAssignment) error {
	var readErr error
	if assignment.Model != "" {
		var data []byte
		if data, readErr = s.Directory.ReadModel(assignment.Model); readErr != nil {
			s.Log.Error("cannot read a model", "machine", assignment.Machine, "error", readErr)
		} else if err := s.Bus.Models().Put(ctx, assignment.Model, bytes.NewReader(data)); err != nil {
			return err
		}
	}
	_ = s.registry.withEntry(assignment.Machine, func(e *entry) { e.isModelCorrupt = readErr != nil }) // It may have been deleted.
	return s.Bus.PublishAssignment(ctx, assignment)
}
