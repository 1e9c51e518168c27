package bus

import (
	"context"
	"fmt"
	"slices"

	"github.com/nats-io/nats.go/jetstream"
)

// RenewMembership keeps a worker a member for LeaseTTL, and returns all members, sorted.
func (b *Bus) RenewMembership(ctx context.Context, worker string) ([]string, error) {
	if _, err := b.js.Publish(ctx, keyPrefix(workersBucket)+worker, nil); err != nil {
		return nil, err
	}
	workers, err := b.listSubjects(ctx, bucketStream(workersBucket), keyPrefix(workersBucket))
	slices.Sort(workers)
	return workers, err
}

// EndMembership hands a worker's machines over without the wait.
func (b *Bus) EndMembership(ctx context.Context, worker string) error {
	return b.purgeStream(ctx, bucketStream(workersBucket), jetstream.WithPurgeSubject(keyPrefix(workersBucket)+worker))
}

// Lease is the right to publish one machine's findings and checkpoints. Each write names the one
// before it, so once another worker has claimed the machine, NATS refuses this lease's writes.
// After any error the lease is invalid: claim again.
type Lease struct {
	// Checkpoint is what the last holder saved, or nil.
	Checkpoint []byte
	// Through is the number of the last batch whose findings are published.
	Through uint64

	bus     *Bus
	machine string
	// revision and sequence are those of the last checkpoint and findings.
	revision, sequence uint64
}

// ClaimMachine takes a machine from whichever worker held it.
func (b *Bus) ClaimMachine(ctx context.Context, machine string) (*Lease, error) {
	lease := &Lease{bus: b, machine: machine}
	// Checkpoints are fenced first, so that the one taken over is never ahead of Through.
	saved, err := b.getLastMessage(ctx, bucketStream(checkpointsBucket), keyPrefix(checkpointsBucket)+machine)
	if saved != nil {
		lease.Checkpoint, lease.revision = saved.Data, saved.Sequence
	}
	if err == nil {
		err = lease.Save(ctx, lease.Checkpoint)
	}
	if err != nil {
		return nil, fmt.Errorf("claim the checkpoint: %w", err)
	}
	last, err := b.getLastMessage(ctx, findingsStream, findingsPrefix+machine)
	if err != nil {
		return nil, fmt.Errorf("read the last findings: %w", err)
	}
	var findings Findings
	if last != nil {
		if findings, err = UnmarshalMessage[Findings](last.Data); err != nil {
			return nil, fmt.Errorf("read the last findings: %w", err)
		}
		lease.sequence = last.Sequence
	}
	return lease, lease.Publish(ctx, Findings{Through: findings.Through})
}

// Publish appends to the machine's findings.
func (l *Lease) Publish(ctx context.Context, findings Findings) error {
	data, err := MarshalMessage(findings)
	if err != nil {
		return err
	}
	ack, err := l.bus.js.Publish(ctx, findingsPrefix+l.machine, data, jetstream.WithExpectLastSequencePerSubject(l.sequence))
	if err != nil {
		return fmt.Errorf("publish findings: %w", err)
	}
	l.sequence, l.Through = ack.Sequence, findings.Through
	if len(findings.Alerts)+len(findings.Carried) == 0 && findings.Assessment == nil {
		return nil
	}
	// A later checkpoint must not survive a power cut without these findings.
	return l.bus.syncFiles()
}

// Save replaces the machine's checkpoint.
func (l *Lease) Save(ctx context.Context, checkpoint []byte) error {
	ack, err := l.bus.js.Publish(ctx, keyPrefix(checkpointsBucket)+l.machine, checkpoint, jetstream.WithExpectLastSequencePerSubject(l.revision))
	if err != nil {
		return fmt.Errorf("save a checkpoint: %w", err)
	}
	l.revision = ack.Sequence
	return nil
}
