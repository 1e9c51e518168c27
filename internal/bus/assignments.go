package bus

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/tellwatt/tellwatt/internal/domain"
)

// MonitorAssignment tells the workers to watch a machine.
type MonitorAssignment struct {
	Address
	// Model is the hash of the model for later runs, or empty if the machine is not armed.
	Model string `json:"model,omitempty"`
}

// PublishAssignment publishes one machine's assignment for the workers, unless it is unchanged.
func (b *Bus) PublishAssignment(ctx context.Context, assignment MonitorAssignment) error {
	if current, err := b.getAssignment(ctx, assignment.Machine); err == nil && current == assignment {
		return nil
	}
	data, err := MarshalMessage(assignment)
	if err != nil {
		return err
	}
	_, err = b.js.Publish(ctx, keyPrefix(watchesBucket)+assignment.Machine, data)
	return err
}

func (b *Bus) getAssignment(ctx context.Context, machine string) (assignment MonitorAssignment, err error) {
	entry, err := b.getLastMessage(ctx, bucketStream(watchesBucket), keyPrefix(watchesBucket)+machine)
	if entry == nil || len(entry.Data) == 0 {
		return assignment, cmp.Or(err, errors.New("the hub has no assignment for this machine"))
	}
	return UnmarshalMessage[MonitorAssignment](entry.Data)
}

// GetAssignedModel returns the hash of a machine's current model, or "" if it is not armed.
func (b *Bus) GetAssignedModel(ctx context.Context, machine string) (string, error) {
	assignment, err := b.getAssignment(ctx, machine)
	return assignment.Model, err
}

// DeleteOtherMachines removes the assignments, checkpoints and samples of all machines but these.
func (b *Bus) DeleteOtherMachines(ctx context.Context, keep []Address) error {
	retained := map[string]bool{}
	for _, address := range keep {
		retained[address.Machine], retained[address.key()] = true, true
	}
	// A delete would leave a marker, and this leaves nothing. The assignment needs one, as workers watch it.
	for stream, prefix := range map[string]string{samplesStream: samplesPrefix, bucketStream(checkpointsBucket): keyPrefix(checkpointsBucket)} {
		stored, err := b.listSubjects(ctx, stream, prefix)
		if err != nil {
			return err
		}
		for _, name := range stored {
			if retained[name] {
				continue
			}
			if err := b.purgeStream(ctx, stream, jetstream.WithPurgeSubject(prefix+name)); err != nil {
				return err
			}
		}
	}
	bucket, err := b.js.KeyValue(ctx, watchesBucket)
	if err != nil {
		return err
	}
	machines, err := b.listSubjects(ctx, bucketStream(watchesBucket), keyPrefix(watchesBucket))
	for _, machine := range machines {
		if !retained[machine] {
			err = errors.Join(err, bucket.Delete(ctx, machine))
		}
	}
	return err
}

// WatchMonitorAssignments calls apply with the assignments of all machines, now and after each change, until ctx ends
// or something fails.
func (b *Bus) WatchMonitorAssignments(ctx context.Context, apply func(map[string]MonitorAssignment)) error {
	assignments, prefix := map[string]MonitorAssignment{}, keyPrefix(watchesBucket)
	return b.followStream(ctx, bucketStream(watchesBucket), prefix+"*", domain.Cursor{}, func(message streamMessage) error {
		if machine := message.Subject()[len(prefix):]; len(message.Data()) == 0 {
			delete(assignments, machine)
		} else if assignment, err := UnmarshalMessage[MonitorAssignment](message.Data()); err != nil {
			return fmt.Errorf("the assignment for %s: %w", machine, err)
		} else {
			assignments[machine] = assignment
		}
		if message.latest {
			apply(maps.Clone(assignments))
		}
		return nil
	})
}
