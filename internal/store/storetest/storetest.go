// Package storetest provides a database and a fake notifier for the tests of the hub's services.
package storetest

import (
	"context"
	"path/filepath"
	"slices"
	"sync"
	"testing"

	"github.com/tellwatt/tellwatt/internal/domain"
	"github.com/tellwatt/tellwatt/internal/store"
	"github.com/tellwatt/tellwatt/internal/testenv"
)

// Open returns an empty database that is closed when the test ends.
func Open(t testing.TB) *store.Store {
	db, err := store.Open(t.Context(), filepath.Join(t.TempDir(), "db"))
	testenv.Check(t, err)
	t.Cleanup(func() { testenv.Check(t, db.Close()) })
	return db
}

// Notifier records the messages of committed transactions, and those sent directly.
type Notifier struct {
	mu       sync.Mutex
	messages []domain.Message
}

// Enqueue records a message if tx commits.
func (n *Notifier) Enqueue(tx store.Tx, message domain.Message) error {
	tx.AfterCommit(func() { n.SendDirectly(context.Background(), message) })
	return nil
}

// SendDirectly records a message.
func (n *Notifier) SendDirectly(_ context.Context, message domain.Message) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.messages = append(n.messages, message)
}

// Messages returns the recorded messages of one kind.
func (n *Notifier) Messages(kind domain.MessageKind) []domain.Message {
	n.mu.Lock()
	defer n.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(n.messages), func(message domain.Message) bool { return message.Kind != kind })
}
