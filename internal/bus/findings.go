package bus

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/tellwatt/tellwatt/detect"
	"github.com/tellwatt/tellwatt/internal/domain"
)

// Findings is what a worker found in one batch. With no Run, it only marks a change of worker.
type Findings struct {
	// Through is the number of the last batch whose findings are published.
	Through uint64 `json:"through"`
	Run     string `json:"run,omitempty"`
	// Model is the hash of the model that watches the run, or empty if the machine is not armed.
	Model    string         `json:"model,omitempty"`
	Released time.Time      `json:"released,omitzero"`
	Alerts   []detect.Alert `json:"alerts,omitempty"`
	// Carried holds alerts of the last run's monitor, which covers the start of this one. They are
	// no part of this run's verdict, since its recording alone cannot show them.
	Carried []detect.Alert `json:"carried,omitempty"`
	// Revisions holds earlier alerts whose size and message have been refined.
	Revisions []detect.Alert  `json:"revisions,omitempty"`
	Notices   []detect.Notice `json:"notices,omitempty"`
	// Plot holds the readings that led up to the alerts, unless one was sent shortly before.
	Plot []domain.Point `json:"plot,omitempty"`
	// Assessment is set when the run has ended.
	Assessment *detect.Assessment `json:"assessment,omitempty"`
}

// FollowFindings reads all machines' findings after the cursor until ctx ends or something fails.
func (b *Bus) FollowFindings(ctx context.Context, after domain.Cursor, handle func(machine string, findings Findings, cursor domain.Cursor) error) error {
	return b.followStream(ctx, findingsStream, findingsPrefix+"*", after, func(message streamMessage) error {
		findings, err := UnmarshalMessage[Findings](message.Data())
		if errors.Is(err, ErrNewerVersion) {
			return err // Skipping it would lose its alerts.
		}
		if err != nil {
			b.log.Error("skipped a message", "subject", message.Subject(), "error", err)
			return nil
		}
		return handle(strings.TrimPrefix(message.Subject(), findingsPrefix), findings, message.cursor)
	})
}

// ReadFindings returns the machine's findings that the stream still holds. The hub has stored all others.
func (b *Bus) ReadFindings(ctx context.Context, machine string) (all []Findings, err error) {
	stream, err := b.openStream(ctx, findingsStream)
	if err != nil {
		return nil, err
	}
	for sequence := uint64(1); ; {
		message, err := stream.GetMsg(ctx, sequence, jetstream.WithGetMsgSubject(findingsPrefix+machine))
		if errors.Is(err, jetstream.ErrMsgNotFound) {
			return all, nil
		}
		if err != nil {
			return nil, err
		}
		if findings, err := UnmarshalMessage[Findings](message.Data); err == nil {
			all = append(all, findings)
		}
		sequence = message.Sequence + 1
	}
}

// TrimFindings drops a machine's findings before a sequence. The message at that sequence stays, as
// leases are fenced by the newest.
func (b *Bus) TrimFindings(ctx context.Context, machine string, before uint64) error {
	if before <= 1 {
		return nil
	}
	return b.purgeStream(ctx, findingsStream, jetstream.WithPurgeSubject(findingsPrefix+machine), jetstream.WithPurgeSequence(before))
}
