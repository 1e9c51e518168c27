// Package worker runs the monitors. The machines are partitioned among the workers, and any of them can
// take a machine over in mid-run from its last checkpoint.
//
// A monitor is deterministic, so the batches after a checkpoint give the same findings again. The
// lease says which of those are published already. Without a usable checkpoint, the run is checked
// again from the recording that the hub holds.
package worker

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/binary"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/tellwatt/tellwatt/internal/bus"
	"github.com/tellwatt/tellwatt/internal/syncutil"
)

const renewInterval = time.Second

// Worker runs one process's partition of the monitors.
type Worker struct {
	name       string
	bus        *bus.Bus
	log        *slog.Logger
	factory    *monitorFactory
	supervisor *syncutil.Supervisor[bus.Address]
	// claimSlots keeps a takeover from sending so many requests at once that they time out.
	claimSlots *semaphore.Weighted

	mu          sync.Mutex
	assignments map[string]bus.MonitorAssignment
	peers       []string
	sessions    map[string]*session
}

// New returns a worker that keeps temporary files in the scratch directory.
func New(b *bus.Bus, scratch string, log *slog.Logger) *Worker {
	w := &Worker{name: strings.ToLower(rand.Text()[:10]), bus: b, log: log, factory: newMonitorFactory(b, scratch), sessions: map[string]*session{}}
	w.supervisor, w.claimSlots = syncutil.NewSupervisor(w.monitorMachine), semaphore.NewWeighted(64)
	return w
}

// Run works until ctx ends.
func (w *Worker) Run(ctx context.Context) {
	var all sync.WaitGroup
	all.Go(func() {
		syncutil.RetryUntilSuccess(ctx, w.log, "read the hub's assignments", func() error {
			return w.bus.WatchMonitorAssignments(ctx, func(assignments map[string]bus.MonitorAssignment) {
				w.rebalance(ctx, func() { w.assignments = assignments })
			})
		})
	})
	all.Go(func() { w.maintainMembership(ctx) })
	syncutil.Every(ctx, w.log, "report", bus.StatusInterval, w.reportStatus)
	all.Wait()
	w.supervisor.Stop()
}

// maintainMembership renews the membership, and rebalances whenever the set of live workers changes.
func (w *Worker) maintainMembership(ctx context.Context) {
	// After an outage all memberships have expired, and the others get time to renew theirs. At the
	// start they get time to release this worker's machines.
	const settleRounds = 2
	var known []string
	for unsettled := settleRounds; ctx.Err() == nil; syncutil.Sleep(ctx, renewInterval) {
		renewCtx, cancel := context.WithTimeout(ctx, 2*renewInterval)
		peers, err := w.bus.RenewMembership(renewCtx, w.name)
		cancel()
		switch first := known == nil && len(peers) == 1; {
		case err != nil || !slices.Contains(peers, w.name):
			unsettled = settleRounds
		case unsettled > 0 && !first:
			unsettled--
		case !slices.Equal(peers, known):
			known, unsettled = peers, 0
			w.rebalance(ctx, func() { w.peers = peers })
		}
	}
	resignCtx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
	defer cancel()
	_ = w.bus.EndMembership(resignCtx, w.name) // If this fails, the membership expires.
}

// rebalance applies a change, and then monitors the machines assigned to this worker.
func (w *Worker) rebalance(ctx context.Context, change func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	change()
	assigned := map[string]bus.Address{}
	for machine, assignment := range w.assignments {
		if selectOwner(machine, w.peers) == w.name {
			assigned[machine] = assignment.Address
		}
	}
	w.supervisor.Assign(ctx, assigned)
}

// selectOwner is rendezvous hashing: when a worker joins or leaves, only its own machines move.
func selectOwner(machine string, workers []string) (best string) {
	var highest uint64
	for _, worker := range workers {
		sum := sha256.Sum256([]byte(worker + " " + machine))
		if weight := binary.BigEndian.Uint64(sum[:]); weight >= highest {
			best, highest = worker, weight
		}
	}
	return best
}

func (w *Worker) monitorMachine(ctx context.Context, address bus.Address) {
	log := w.log.With("machine", address.Machine)
	syncutil.RetryUntilSuccess(ctx, log, "monitor the machine", func() error {
		if err := w.claimSlots.Acquire(ctx, 1); err != nil {
			return err
		}
		current, err := claimMachine(ctx, w.bus, w.factory, address, log)
		w.claimSlots.Release(1)
		if err != nil {
			return err
		}
		w.mu.Lock()
		w.sessions[address.Machine] = current
		w.mu.Unlock()
		defer func() {
			w.mu.Lock()
			defer w.mu.Unlock()
			delete(w.sessions, address.Machine)
		}()
		return current.followStream(ctx)
	})
}

func (w *Worker) reportStatus() error {
	w.mu.Lock()
	machines := make([]bus.MonitorStatus, 0, len(w.sessions))
	for machine, session := range w.sessions {
		live := session.status.takeReport(session.address.Collector != bus.PushCollector)
		live.Machine, live.Worker = machine, w.name
		machines = append(machines, live)
	}
	w.mu.Unlock()
	w.bus.ReportStatus(machines)
	return nil
}
