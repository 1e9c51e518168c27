package servertest

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tellwatt/tellwatt/internal/domain"
)

// Webhook receives a server's messages.
type Webhook struct {
	URL string
	// Down makes it answer 503.
	Down atomic.Bool

	mu       sync.Mutex
	received []Received
}

// Received is a message with the time at which it came.
type Received struct {
	domain.Message
	At time.Time
}

// NewWebhook listens on loopback until the test ends.
func NewWebhook(t testing.TB) *Webhook {
	hook := new(Webhook)
	listener := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		message := Received{At: time.Now()}
		if hook.Down.Load() || json.NewDecoder(r.Body).Decode(&message.Message) != nil {
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		hook.mu.Lock()
		defer hook.mu.Unlock()
		hook.received = append(hook.received, message)
	}))
	t.Cleanup(listener.Close)
	hook.URL = listener.URL + "/hook"
	return hook
}

// Of returns the messages of one kind so far.
func (w *Webhook) Of(kind domain.MessageKind) (messages []Received) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, message := range w.received {
		if message.Kind == kind {
			messages = append(messages, message)
		}
	}
	return messages
}
