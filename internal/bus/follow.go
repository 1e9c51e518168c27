package bus

import (
	"context"
	"errors"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/tellwatt/tellwatt/internal/domain"
)

// streamMessage is a message of a stream. It is the latest if no other waited behind it.
type streamMessage struct {
	jetstream.Msg
	cursor domain.Cursor
	latest bool
}

// Pull sizes: a worker has many consumer groups, so each holds little.
const (
	groupPullSize  = 256
	streamPullSize = 4096
)

// followStream passes each message after the cursor to handle, in order, until ctx ends or something
// fails. If the cursor's message is gone it starts from the oldest, so handle must skip repeats.
func (b *Bus) followStream(ctx context.Context, name, filter string, after domain.Cursor, handle func(streamMessage) error) error {
	from, err := b.findResumeSequence(ctx, name, after)
	if err != nil {
		return err
	}
	return b.consumeMessages(ctx, name, []string{filter}, from, streamPullSize, handle)
}

// findResumeSequence returns the sequence at which to go on after a cursor.
func (b *Bus) findResumeSequence(ctx context.Context, name string, after domain.Cursor) (uint64, error) {
	stream, err := b.openStream(ctx, name)
	if err != nil || after.Sequence == 0 {
		return 1, err
	}
	message, err := stream.GetMsg(ctx, after.Sequence)
	if errors.Is(err, jetstream.ErrMsgNotFound) || err == nil && message.Time.UnixNano() != after.Stamp {
		return 1, nil
	}
	return after.Sequence + 1, err
}

func (b *Bus) consumeMessages(ctx context.Context, name string, filters []string, from uint64, pull int, handle func(streamMessage) error) error {
	consumer, err := b.js.OrderedConsumer(ctx, name, jetstream.OrderedConsumerConfig{
		FilterSubjects: filters, DeliverPolicy: jetstream.DeliverByStartSequencePolicy, OptStartSeq: from, InactiveThreshold: 30 * time.Second,
		// The client retries under one name, so a consumer that was placed on a server that has just
		// died would be waited for without end. Failing lets the caller start again under another.
		MaxResetAttempts: 1,
	})
	if err != nil {
		return err
	}
	messages, err := consumer.Messages(jetstream.PullMaxMessages(pull), jetstream.PullHeartbeat(2*time.Second))
	if err != nil {
		return err
	}
	defer messages.Stop()
	// A Stop from another goroutine would not do: the client overlooks one while it replaces its consumer.
	untilDone := jetstream.NextContext(ctx)
	for {
		message, err := messages.Next(untilDone)
		if err != nil {
			return err
		}
		meta, err := message.Metadata()
		if err != nil {
			return err
		}
		if err := handle(streamMessage{message, domain.Cursor{Sequence: meta.Sequence.Stream, Stamp: meta.Timestamp.UnixNano()}, meta.NumPending == 0}); err != nil {
			return err
		}
	}
}

// getLastMessage returns the newest message of a subject, or nil.
func (b *Bus) getLastMessage(ctx context.Context, name, subject string) (*jetstream.RawStreamMsg, error) {
	stream, err := b.openStream(ctx, name)
	if err != nil {
		return nil, err
	}
	message, err := stream.GetLastMsgForSubject(ctx, subject)
	if errors.Is(err, jetstream.ErrMsgNotFound) {
		return nil, nil
	}
	return message, err
}

func (b *Bus) purgeStream(ctx context.Context, name string, options ...jetstream.StreamPurgeOpt) error {
	stream, err := b.openStream(ctx, name)
	if err != nil {
		return err
	}
	return stream.Purge(ctx, options...)
}
