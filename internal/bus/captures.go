package bus

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/tellwatt/tellwatt/internal/syncutil"
	"github.com/tellwatt/tellwatt/recording"
)

// CaptureAssignment tells a collector to capture a machine.
type CaptureAssignment struct {
	Address
	// Created distinguishes a machine from a deleted one of the same name.
	Created int64 `json:"created"`
	// Devices holds URLs, which may hold passwords.
	Devices []string `json:"devices"`
	// RunLimit is the longest run of a robot, or 0 for the default.
	RunLimit time.Duration `json:"run_limit,omitempty"`
	// BusyWatts is the power above which a printer with no host is at work, or 0 for the default.
	BusyWatts float64 `json:"busy_watts,omitempty"`
	// Tolerances go into the header of each run that begins.
	Tolerances recording.Tolerances `json:"tolerances,omitzero"`
}

// CollectorAssignments holds all assignments of one collector.
type CollectorAssignments struct {
	Machines map[string]CaptureAssignment `json:"machines"`
	// Jobs is the hash of the JobList to trust. It is empty until the hub has one.
	Jobs string `json:"jobs,omitempty"`
}

// longPollTimeout is how long the hub keeps a collector waiting for a change.
const longPollTimeout = 3 * time.Second

// CaptureRegistry is the hub's assignments for all collectors. They hold passwords, so NATS never stores them:
// each collector asks for its own, naming the hash of those that it has. The zero value is ready.
type CaptureRegistry struct {
	changed syncutil.Broadcaster

	mu sync.Mutex
	// byCollector is nil until the first Set, and collectors get no response until then.
	byCollector map[string]map[string]CaptureAssignment
	jobs        string
}

// SetJobs names the JobList for all collectors.
func (c *CaptureRegistry) SetJobs(hash string) {
	defer c.changed.Broadcast()
	c.mu.Lock()
	defer c.mu.Unlock()
	c.jobs = hash
}

// Set replaces the assignments for all machines.
func (c *CaptureRegistry) Set(assignments []CaptureAssignment) {
	byCollector := map[string]map[string]CaptureAssignment{}
	for _, assignment := range assignments {
		if byCollector[assignment.Collector] == nil {
			byCollector[assignment.Collector] = map[string]CaptureAssignment{}
		}
		byCollector[assignment.Collector][assignment.Machine] = assignment
	}
	defer c.changed.Broadcast()
	c.mu.Lock()
	defer c.mu.Unlock()
	c.byCollector = byCollector
}

// waitForChange waits a while for a collector's assignments to differ from those that it has. It may return nil.
func (c *CaptureRegistry) waitForChange(ctx context.Context, collector, knownHash string) []byte {
	ctx, cancel := context.WithTimeout(ctx, longPollTimeout)
	defer cancel()
	for ctx.Err() == nil {
		changed := c.changed.Subscribe()
		c.mu.Lock()
		assignments, set := CollectorAssignments{c.byCollector[collector], c.jobs}, c.byCollector != nil
		c.mu.Unlock()
		data, _ := MarshalMessage(assignments) // The hub admits only finite numbers.
		if set && computeHash(data) != knownHash {
			return data
		}
		select {
		case <-ctx.Done():
		case <-changed:
		}
	}
	return nil
}

func computeHash(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:])
}

// ServeCaptures answers collectors until ctx ends.
func (b *Bus) ServeCaptures(ctx context.Context, captures *CaptureRegistry) error {
	return b.subscribe(ctx, ordersPrefix+"*", func(message *nats.Msg) {
		go func() {
			collector := strings.TrimPrefix(message.Subject, ordersPrefix)
			if err := message.Respond(captures.waitForChange(ctx, collector, string(message.Data))); err != nil && ctx.Err() == nil && b.Connected() {
				b.log.Error("cannot send a collector its assignments", "collector", collector, "error", err)
			}
		}()
	})
}

// WatchCaptureAssignments calls apply with all of a collector's assignments, now and after each change, until ctx
// ends or the hub does not answer.
func (b *Bus) WatchCaptureAssignments(ctx context.Context, collector string, apply func(CollectorAssignments)) error {
	for knownHash := ""; ; {
		requestCtx, cancel := context.WithTimeout(ctx, 2*longPollTimeout)
		reply, err := b.conn.RequestWithContext(requestCtx, ordersPrefix+collector, []byte(knownHash))
		cancel()
		if err != nil {
			return err
		}
		if len(reply.Data) == 0 {
			continue
		}
		assignments, err := UnmarshalMessage[CollectorAssignments](reply.Data)
		if err != nil {
			return err
		}
		knownHash = computeHash(reply.Data)
		apply(assignments)
	}
}
