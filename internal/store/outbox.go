package store

import (
	"errors"
	"time"

	"github.com/tellwatt/tellwatt/internal/domain"
)

// SinkSpec is a user's definition of a sink.
type SinkSpec struct {
	ID   string `json:"id" yaml:"id" doc:"Lower-case letters, digits, - and _"`
	Name string `json:"name,omitempty" yaml:"name" doc:"Shown in place of the ID"`
	URL  string `json:"url" yaml:"url" doc:"Shown without its secrets"`
}

// Sink is a destination of messages.
type Sink struct {
	SinkSpec
	FromFile bool      `json:"from_file,omitempty"`
	LastSent time.Time `json:"last_sent,omitzero"`
	// Problem is why the last attempt failed, or empty if it did not.
	Problem string           `json:"problem,omitempty"`
	Dropped []DroppedMessage `json:"dropped,omitempty" doc:"The latest messages that were never delivered, oldest first. A successful test clears them"`
}

// DroppedMessage describes a message whose delivery failed permanently.
type DroppedMessage struct {
	ID     string    `json:"id"`
	Time   time.Time `json:"time"`
	Title  string    `json:"title"`
	Reason string    `json:"reason"`
}

// Sinks returns all sinks.
func (r Reader) Sinks() ([]Sink, error) { return r.queryAll[Sink]("SELECT doc FROM sinks ORDER BY id") }

// Sink returns one sink.
func (r Reader) Sink(id string) (Sink, error) { return r.getByID[Sink]("sinks", id) }

// PutSink adds or replaces a sink.
func (t Tx) PutSink(sink Sink) error { return t.upsert("sinks", sink) }

// DeleteSink removes a sink, and the pending messages of it.
func (t Tx) DeleteSink(id string) error {
	return errors.Join(t.exec("DELETE FROM sinks WHERE id = ?", id), t.exec("DELETE FROM outbox WHERE sink = ?", id))
}

// OutboxEntry is a pending message for one sink.
type OutboxEntry struct {
	ID      int64          `json:"id"`
	Message domain.Message `json:"message"`
}

// EnqueueMessage queues a message for every sink.
func (t Tx) EnqueueMessage(message domain.Message) error {
	return t.execWithDocument("INSERT INTO outbox (doc, sink) SELECT ?, id FROM sinks", message)
}

// PendingMessages returns the oldest few pending messages of a sink.
func (r Reader) PendingMessages(sink string) ([]OutboxEntry, error) {
	return r.queryAll[OutboxEntry]("SELECT json_object('id', id, 'message', json(doc)) FROM outbox WHERE sink = ? ORDER BY id LIMIT 32", sink)
}

// CountPendingMessages counts the pending messages of each sink.
func (r Reader) CountPendingMessages() (map[string]int, error) {
	return r.queryOne[map[string]int]("counts", "SELECT json_group_object(sink, n) FROM (SELECT sink, count(*) AS n FROM outbox GROUP BY sink)")
}

// DeleteOutboxEntry dequeues a message.
func (t Tx) DeleteOutboxEntry(id int64) error { return t.exec("DELETE FROM outbox WHERE id = ?", id) }

// ClearOutbox deletes all pending messages.
func (t Tx) ClearOutbox() error { return t.exec("DELETE FROM outbox") }
