package bus

import (
	"context"
	"errors"
	"math"
	"sync"
	"time"

	"github.com/tellwatt/tellwatt/internal/domain"
)

// Machines that are claimed at about the same time share one consumer. To a cluster a consumer is a
// decision of all its servers, and five hundred at once stall it for a minute.
const (
	joinWindow   = 100 * time.Millisecond
	maxGroupSize = 64
	// memberBacklog lets the others go on while one machine waits, as it does for its job.
	memberBacklog = 64
)

var errRegroup = errors.New("most of the consumer group has left")

// consumerGroups holds the group that can still be joined, if there is one.
type consumerGroups struct {
	mu   sync.Mutex
	open *consumerGroup
}

type consumerGroup struct {
	// members is keyed by subject, and is fixed once joinWindow has passed.
	members       map[string]*member
	departedCount int
	// ended has the reason as its cause.
	ended context.Context
	end   context.CancelCauseFunc
}

type member struct {
	from     uint64
	messages chan streamMessage
	departed chan struct{}
}

// followSubject is follow for one subject of the samples stream.
func (b *Bus) followSubject(ctx context.Context, subject string, after domain.Cursor, handle func(streamMessage) error) error {
	from, err := b.findResumeSequence(ctx, samplesStream, after)
	for err == nil {
		m := &member{from: from, messages: make(chan streamMessage, memberBacklog), departed: make(chan struct{})}
		c := b.joinGroup(subject, m)
		for err == nil {
			select {
			case message := <-m.messages:
				from, err = message.cursor.Sequence+1, handle(message)
			case <-c.ended.Done():
				err = context.Cause(c.ended)
			case <-ctx.Done():
				err = ctx.Err()
			}
		}
		if b.leaveGroup(c, m); errors.Is(err, errRegroup) {
			err = nil
		}
	}
	return err
}

func (b *Bus) joinGroup(subject string, m *member) *consumerGroup {
	b.consumerGroups.mu.Lock()
	defer b.consumerGroups.mu.Unlock()
	c := b.consumerGroups.open
	if c == nil || c.ended.Err() != nil || len(c.members) == maxGroupSize || c.members[subject] != nil {
		c = &consumerGroup{members: map[string]*member{}}
		c.ended, c.end = context.WithCancelCause(context.Background())
		b.consumerGroups.open = c
		time.AfterFunc(joinWindow, func() { c.end(b.dispatchMessages(c)) })
	}
	c.members[subject] = m
	return c
}

func (b *Bus) leaveGroup(c *consumerGroup, m *member) {
	close(m.departed)
	b.consumerGroups.mu.Lock()
	defer b.consumerGroups.mu.Unlock()
	// The consumer goes on fetching the samples of those that have left.
	if c.departedCount++; 2*c.departedCount > len(c.members) {
		c.end(errRegroup)
	}
}

// dispatchMessages reads the stream from where the furthest behind needs it, and gives each member its own.
func (b *Bus) dispatchMessages(c *consumerGroup) error {
	b.consumerGroups.mu.Lock()
	if b.consumerGroups.open == c {
		b.consumerGroups.open = nil
	}
	b.consumerGroups.mu.Unlock()
	subjects, from := []string{}, uint64(math.MaxUint64)
	for subject, m := range c.members {
		subjects, from = append(subjects, subject), min(from, m.from)
	}
	return b.consumeMessages(c.ended, samplesStream, subjects, from, groupPullSize, func(message streamMessage) error {
		if m := c.members[message.Subject()]; message.cursor.Sequence >= m.from {
			select {
			case m.messages <- message:
			case <-m.departed:
			}
		}
		return nil
	})
}
