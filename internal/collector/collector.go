// Package collector captures machines and sends their samples to the stream, in order. It only
// connects outward, and spools to disk whatever the stream does not take at once.
package collector

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/tellwatt/tellwatt/device"
	"github.com/tellwatt/tellwatt/internal/bus"
	"github.com/tellwatt/tellwatt/internal/capture/doctor"
	"github.com/tellwatt/tellwatt/internal/capture/jobs"
	"github.com/tellwatt/tellwatt/internal/syncutil"
	"github.com/tellwatt/tellwatt/recording"
)

// progressInterval is how often the position of each run under way is saved, for a restart.
const progressInterval = time.Minute

// Collector captures the machines that the hub assigns to its name.
type Collector struct {
	name  string
	bus   *bus.Bus
	jobs  *jobs.Store
	log   *slog.Logger
	spool *spool
	// mirror stays idle in the hub's own collector, which has its jobs already.
	mirror mirror

	mu          sync.Mutex
	assignments map[string]bus.CaptureAssignment
	feeds       map[string]*feed
	// backlogCount is how many machines had spooled batches at the last report.
	backlogCount int
}

// Open opens a collector with its spool in a directory.
func Open(name string, b *bus.Bus, directory string, trusted *jobs.Store, log *slog.Logger) (*Collector, error) {
	spool, err := openSpool(directory)
	if err != nil {
		return nil, fmt.Errorf("open the spool in %s: %w", directory, err)
	}
	return &Collector{name: name, bus: b, jobs: trusted, log: log, spool: spool, feeds: map[string]*feed{}}, nil
}

// MirrorJobs makes the collector trust the hub's jobs too, and keep them in a directory. Call it before Run.
func (c *Collector) MirrorJobs(directory string) {
	c.mirror.bus, c.mirror.copies = c.bus, jobs.Open(directory)
	c.jobs = c.jobs.And(c.mirror.copies)
}

// Close closes the spool, once Run has returned.
func (c *Collector) Close() error { return c.spool.db.Close() }

// Run captures until ctx ends. It starts on its last assignments, so it needs no link to begin with.
func (c *Collector) Run(ctx context.Context) {
	supervisor := syncutil.NewSupervisor(c.captureMachine)
	defer supervisor.Stop()
	applyAssignments := func(assignments map[string]bus.CaptureAssignment) {
		c.mu.Lock()
		c.assignments = assignments
		c.mu.Unlock()
		// A change of tolerances must not restart a capture, which a print may pass through.
		captures := maps.Clone(assignments)
		for machine, assignment := range captures {
			assignment.Tolerances = recording.Tolerances{}
			captures[machine] = assignment
		}
		supervisor.Assign(ctx, captures)
	}
	last, err := c.spool.assignments()
	if err != nil {
		c.log.Warn("cannot read the last assignments", "error", err)
	}
	applyAssignments(last)

	var all sync.WaitGroup
	defer all.Wait()
	all.Go(func() { syncutil.Every(ctx, c.log, "report", bus.StatusInterval, c.reportHealth) })
	saveInterval := progressInterval
	if c.bus.IsEmbedded() {
		saveInterval *= 30 // A restart reads the progress from the stream, and each save wears an SD card.
	}
	all.Go(func() { syncutil.Every(ctx, c.log, "save the runs' progress", saveInterval, c.saveProgress) })
	all.Go(func() { c.mirror.run(ctx, c.log) })
	syncutil.RetryUntilSuccess(ctx, c.log, "take commands", func() error {
		return c.bus.ServeCommands(ctx, c.name, func(command bus.Command) (json.RawMessage, error) { return c.handleCommand(ctx, command) })
	})
	syncutil.RetryUntilSuccess(ctx, c.log, "read the hub's assignments", func() error {
		return c.bus.WatchCaptureAssignments(ctx, c.name, func(assignments bus.CollectorAssignments) {
			c.mirror.setList(assignments.Jobs)
			applyAssignments(assignments.Machines)
			if err := c.spool.saveAssignments(assignments.Machines); err != nil {
				c.log.Warn("cannot save the assignments", "error", err)
			}
		})
	})
}

func (c *Collector) captureMachine(ctx context.Context, assignment bus.CaptureAssignment) {
	log := c.log.With("machine", assignment.Machine)
	if err := bus.ValidateName(assignment.Machine); err != nil {
		log.Error("refused an assignment", "error", err)
		return
	}
	syncutil.RetryUntilSuccess(ctx, log, "capture", func() error {
		f, err := c.newFeed(ctx, assignment, log)
		if err != nil {
			return err
		}
		c.mu.Lock()
		c.feeds[assignment.Machine] = f
		c.mu.Unlock()
		return f.run(ctx)
	})
	<-ctx.Done()
	c.mu.Lock()
	delete(c.feeds, assignment.Machine)
	_, wanted := c.assignments[assignment.Machine]
	c.mu.Unlock()
	if !wanted {
		if err := c.spool.deleteMachine(assignment.Machine); err != nil {
			log.Warn("cannot clear the spool", "error", err)
		}
	}
}

// batchInterval is the minimum time between one machine's messages. It grows with the number of machines,
// since a message costs far more than a sample: one machine's alerts come within a tenth of a
// second, and a thousand machines' within one. While many are catching up, the rest leave them the capacity.
func (c *Collector) batchInterval() time.Duration {
	const minInterval, maxInterval, perMachine = 40 * time.Millisecond, 500 * time.Millisecond, time.Millisecond
	if !c.bus.Connected() {
		return maxInterval
	}
	const maxBacklogDelay, perBacklog = 2 * time.Second, 5 * time.Millisecond
	c.mu.Lock()
	defer c.mu.Unlock()
	return min(max(time.Duration(len(c.feeds))*perMachine, minInterval), maxInterval) + min(time.Duration(c.backlogCount)*perBacklog, maxBacklogDelay)
}

func (c *Collector) getTolerances(machine string) recording.Tolerances {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.assignments[machine].Tolerances
}

func (c *Collector) listFeeds() []*feed {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Collect(maps.Values(c.feeds))
}

func (c *Collector) reportHealth() error {
	var machines []bus.Health
	backlogCount := 0
	for _, f := range c.listFeeds() {
		health := f.health()
		machines, backlogCount = append(machines, health), backlogCount+min(health.Spooled, 1)
	}
	c.mu.Lock()
	c.backlogCount = backlogCount
	c.mu.Unlock()
	c.bus.ReportHealth(c.name, machines)
	return nil
}

func (c *Collector) saveProgress() error {
	runs := map[string]openRun{}
	for _, f := range c.listFeeds() {
		if run := f.currentRun(); run.ID != "" {
			runs[f.assignment.Machine] = run
		}
	}
	return c.spool.saveProgress(runs)
}

func (c *Collector) handleCommand(ctx context.Context, command bus.Command) (json.RawMessage, error) {
	f, err := c.waitForFeed(ctx, command.Machine)
	if err != nil {
		return nil, err
	}
	switch command.Verb {
	case bus.Pause:
		if f.currentRun().ID != command.Run {
			return nil, errors.New("that run has ended")
		}
		err := f.machine.Pause(ctx)
		if errors.Is(err, device.ErrPausePending) {
			return json.RawMessage(bus.PausePending), nil
		}
		return nil, err
	case bus.Upload:
		return nil, c.uploadJob(ctx, f.assignment.Devices, command)
	case bus.Diagnose:
		return json.Marshal(doctor.Diagnose(ctx, f.machine, command.Duration))
	case bus.SetNextJob:
		var id string
		if command.Job != "" {
			c.mirror.waitForSync(ctx)
			job, err := c.jobs.Find(command.Job)
			if err != nil {
				return nil, err
			}
			id = job.ID
		}
		if err := f.nextJob.set(id); err != nil {
			return nil, err
		}
		return json.Marshal(id)
	}
	return nil, fmt.Errorf("this collector does not know the command %.20q; upgrade it", command.Verb)
}

// waitForFeed allows for a command that overtakes the assignment to capture its machine.
func (c *Collector) waitForFeed(ctx context.Context, machine string) (*feed, error) {
	for range 20 {
		c.mu.Lock()
		f := c.feeds[machine]
		c.mu.Unlock()
		if f != nil {
			return f, nil
		}
		syncutil.Sleep(ctx, 100*time.Millisecond)
	}
	return nil, fmt.Errorf("the collector %s is not capturing this machine", c.name)
}
