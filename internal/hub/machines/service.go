// Package machines owns the machines table. It derives each machine's status, and assigns machines
// to collectors and workers.
package machines

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"reflect"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tellwatt/tellwatt/device"
	"github.com/tellwatt/tellwatt/internal/bus"
	"github.com/tellwatt/tellwatt/internal/domain"
	"github.com/tellwatt/tellwatt/internal/hub/auth"
	"github.com/tellwatt/tellwatt/internal/store"
	"github.com/tellwatt/tellwatt/internal/store/datadir"
	"github.com/tellwatt/tellwatt/internal/syncutil"
	"github.com/tellwatt/tellwatt/recording"
)

// MaxMaintenance is the longest duration of a maintenance window.
const MaxMaintenance = 7 * 24 * time.Hour

// History is a service that stores rows under a machine's ID.
type History interface {
	ReassignMachine(tx store.Tx, oldID, newID string) error
}

// Service manages machines. Set its exported fields, and then call Open.
type Service struct {
	Store     *store.Store
	Bus       *bus.Bus
	Storage   bus.Storage
	Directory datadir.Directory
	Log       *slog.Logger
	// BlindAfter is how long blindness or recovery must last before it is announced.
	BlindAfter time.Duration

	// PriorModelID is the model of armed printers that have none of their own.
	PriorModelID string

	Notifier interface {
		Enqueue(store.Tx, domain.Message) error
	}
	Alerts interface {
		CloseAll(ctx context.Context, tx store.Tx, row store.Machine, note string) error
	}
	Runs interface {
		Abandon(machine, reason string) error
	}
	Histories []History

	// editMu is held from reading a row until the registry has its change.
	editMu      sync.Mutex
	registry    registry
	assignments assignments
	// hasConfigFile says that this process has a configuration file, which then owns its machines.
	hasConfigFile atomic.Bool
	// groupTolerances caches the stored map, and is replaced whole.
	groupTolerances atomic.Pointer[map[string]recording.Tolerances]
	demo            atomic.Pointer[Demo]
}

// Open loads the machines, and serves collectors their assignments until ctx ends.
func (s *Service) Open(ctx context.Context) error {
	rows, err := s.Store.Machines()
	byGroup, groupsErr := s.Store.GroupTolerances()
	if err = cmp.Or(err, groupsErr); err != nil {
		return err
	}
	s.groupTolerances.Store(&byGroup)
	for _, row := range rows {
		s.registry.put(row)
	}
	return s.Bus.ServeCaptures(ctx, &s.assignments.captures)
}

// Run receives status reports and keeps the assignments current until ctx ends.
func (s *Service) Run(ctx context.Context) {
	syncutil.RetryUntilSuccess(ctx, s.Log, "subscribe to collectors", func() error { return s.Bus.SubscribeHealth(ctx, s.UpdateHealth) })
	syncutil.RetryUntilSuccess(ctx, s.Log, "subscribe to workers", func() error { return s.Bus.SubscribeStatus(ctx, s.registry.updateMonitors) })
	syncutil.OnBroadcast(ctx, s.Log, "reconcile assignments", &s.assignments.stale, func() error { return s.reconcileAssignments(ctx) })
}

// Add adds a machine, and starts to capture it.
func (s *Service) Add(ctx context.Context, spec store.MachineSpec) (Machine, error) {
	var err error
	if spec.ID == "" {
		namesByID := map[string]string{}
		s.registry.forEach(func(e *entry) { namesByID[e.ID] = e.Name })
		spec.ID, err = domain.NewUniqueID(strings.TrimSpace(spec.Name), namesByID)
	}
	if err == nil {
		spec, err = CompleteSpec(spec)
	}
	if err != nil {
		return Machine{}, err
	}
	err = s.upsertRow(ctx, spec.ID, "add machine", spec.Name, func(tx store.Tx, row *store.Machine) error {
		if row.ID != "" {
			return &domain.FieldError{Key: "id", Err: domain.Conflict("%q is already the ID of %q", spec.ID, row.Name)}
		}
		return cmp.Or(s.validateMeter(spec), s.initializeRow(tx, row, spec))
	})
	if err != nil {
		return Machine{}, err
	}
	s.propagateChange(ctx)
	return s.Get(spec.ID)
}

// initializeRow fills in a new machine's row. The history of a deleted machine with the same ID
// moves to an ID of its own.
func (s *Service) initializeRow(tx store.Tx, row *store.Machine, spec store.MachineSpec) (err error) {
	*row = store.Machine{MachineSpec: spec, Created: time.Now().UTC(), Armed: spec.Kind == recording.Printer}
	archiveID := spec.ID + archiveInfix + row.Created.Format("20060102-150405")
	err = tx.ReassignAudit(spec.ID, archiveID)
	for _, history := range s.Histories {
		err = errors.Join(err, history.ReassignMachine(tx, spec.ID, archiveID))
	}
	return err
}

// Update replaces the spec of the machine with its ID. A device URL in its redacted form keeps its secret.
func (s *Service) Update(ctx context.Context, spec store.MachineSpec) (Machine, error) {
	err := s.UpdateRow(ctx, spec.ID, "change machine", "", func(_ store.Tx, row *store.Machine) error {
		if s.isLocked(*row) {
			return domain.ErrFromFile
		}
		row.FromFile = false
		spec.Devices, spec.Collector = slices.Clone(spec.Devices), cmp.Or(spec.Collector, row.Collector)
		for i, redacted := range spec.Devices {
			if index := slices.IndexFunc(row.Devices, func(url string) bool { return device.Redact(url) == redacted }); index >= 0 {
				spec.Devices[i] = row.Devices[index]
			}
		}
		if err := applySpec(row, spec); err != nil {
			return err
		}
		return s.validateMeter(row.MachineSpec)
	})
	if err != nil {
		return Machine{}, err
	}
	return s.Get(spec.ID)
}

func (s *Service) isLocked(row store.Machine) bool { return row.FromFile && s.hasConfigFile.Load() }

// Configure applies the configuration file's machines. One that has left the file stays, and
// becomes editable.
func (s *Service) Configure(ctx context.Context, specs []store.MachineSpec) error {
	s.hasConfigFile.Store(true)
	inFile := map[string]bool{}
	for _, spec := range specs {
		inFile[spec.ID] = true
		if row, _ := s.Row(spec.ID); row.FromFile && reflect.DeepEqual(row.MachineSpec, spec) {
			continue
		}
		err := s.upsertRow(ctx, spec.ID, "configure machine", "", func(tx store.Tx, row *store.Machine) (err error) {
			if row.ID == "" {
				err = s.initializeRow(tx, row, spec)
			}
			row.FromFile = true
			return errors.Join(err, applySpec(row, spec))
		})
		if err != nil {
			return err
		}
	}
	for _, row := range s.Rows() {
		if !row.FromFile || inFile[row.ID] {
			continue
		}
		err := s.upsertRow(ctx, row.ID, "release machine from the configuration file", "", func(_ store.Tx, row *store.Machine) error {
			row.FromFile = false
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// Delete stops capturing a machine and closes its alerts. Its history stays.
func (s *Service) Delete(ctx context.Context, id string) error {
	s.editMu.Lock()
	defer s.editMu.Unlock()
	row, err := s.Row(id)
	if err != nil {
		return err
	}
	if s.isLocked(row) {
		return domain.ErrFromFile
	}
	err = auth.UpdateWithAudit(ctx, s.Store, "delete machine", id, row.Name, func(tx store.Tx) error {
		return errors.Join(s.Alerts.CloseAll(ctx, tx, row, "The machine was deleted."), tx.DeleteMachine(id))
	})
	if err != nil {
		return err
	}
	s.registry.remove(id)
	s.propagateChange(ctx)
	return s.Runs.Abandon(id, "The machine was deleted before the run had been checked to its end.")
}

// SetMaintenance mutes a machine for a duration. A duration of 0 ends its maintenance.
func (s *Service) SetMaintenance(ctx context.Context, id string, duration time.Duration, reason string) (Machine, error) {
	if duration < 0 || duration > MaxMaintenance {
		return Machine{}, domain.InvalidField("length", "%v is out of range, expected up to seven days", duration)
	}
	if err := domain.ValidateLength("reason", reason, domain.MaxTextBytes); err != nil {
		return Machine{}, err
	}
	action, detail := "start maintenance", strings.TrimSuffix(fmt.Sprintf("for %v: %s", duration, reason), ": ")
	if duration == 0 {
		action, detail = "end maintenance", reason
	}
	err := s.UpdateRow(ctx, id, action, detail, func(_ store.Tx, row *store.Machine) error {
		// Late findings are muted by the time of their samples, so Since is preserved.
		now, window := time.Now().UTC(), &row.Maintenance
		switch {
		case window.Covers(now):
			window.Until, window.By, window.Reason = now.Add(duration), auth.TokenFrom(ctx).Name, reason
		case duration > 0:
			*window = store.Maintenance{Since: now, Until: now.Add(duration), By: auth.TokenFrom(ctx).Name, Reason: reason}
		}
		return nil
	})
	if err != nil {
		return Machine{}, err
	}
	return s.Get(id)
}

// UpdateRow changes an existing machine's row, audits the action, and updates its assignments.
func (s *Service) UpdateRow(ctx context.Context, id, action, detail string, change func(store.Tx, *store.Machine) error) error {
	err := s.upsertRow(ctx, id, action, detail, func(tx store.Tx, row *store.Machine) error {
		if row.ID == "" {
			return newNotFoundError(id)
		}
		return change(tx, row)
	})
	if err == nil {
		s.propagateChange(ctx)
	}
	return err
}

// upsertRow is the only writer of a machine's row. change gets a zero row if the machine is new.
func (s *Service) upsertRow(ctx context.Context, id, action, detail string, change func(store.Tx, *store.Machine) error) error {
	s.editMu.Lock()
	defer s.editMu.Unlock()
	previous, _ := s.Row(id)
	row := previous
	err := auth.UpdateWithAudit(ctx, s.Store, action, id, detail, func(tx store.Tx) error {
		if err := change(tx, &row); err != nil {
			return err
		}
		return tx.PutMachine(row)
	})
	if err != nil {
		return err
	}
	s.registry.put(row)
	if previous.ID != "" && previous.Collector != row.Collector {
		err = s.Runs.Abandon(id, "The machine was moved to another collector before the run had been checked to its end.")
	}
	return err
}
