package domain

import (
	"crypto/rand"
	"strings"
	"time"

	"github.com/tellwatt/tellwatt/detect"
)

// MessageKind is the type of event that a Message reports.
type MessageKind string

// The message kinds. MessageRecovered and MessageNotice are delivered without sound.
const (
	MessageAlert MessageKind = "alert"
	// MessageCleared reports that a machine has no open alert left. Only programs receive it.
	MessageCleared   MessageKind = "cleared"
	MessageBlind     MessageKind = "blind"
	MessageRecovered MessageKind = "recovered"
	// MessagePause reports that a pause was not confirmed.
	MessagePause  MessageKind = "pause"
	MessageNotice MessageKind = "notice"
	// MessageUnchecked reports a run that is not checked, or that ended inconclusive.
	MessageUnchecked MessageKind = "unchecked"
	MessageTest      MessageKind = "test"
)

// Message is one notification. Its JSON is the body of a webhook, and the outbox's stored format.
type Message struct {
	// ID stays the same across retries, so that a receiver can drop a repeat.
	ID   string      `json:"id"`
	Kind MessageKind `json:"kind"`
	Time time.Time   `json:"time"`
	// MachineID outlives a change of the name, Machine. Both are empty in a message about no machine.
	MachineID string `json:"machine_id,omitempty"`
	Machine   string `json:"machine,omitempty"`
	Run       string `json:"run,omitempty"`
	// Title and Text are plain text, and may hold anything.
	Title string `json:"title"`
	Text  string `json:"text"`
	// Link is the address of the page that shows more.
	Link  string        `json:"link,omitempty"`
	Alert *detect.Alert `json:"alert,omitempty"`
}

// NewMessage returns a message about no machine. Its Link is relative until the message is sent or queued.
func NewMessage(kind MessageKind, title, text string) Message {
	return Message{ID: strings.ToLower(rand.Text()), Kind: kind, Time: time.Now().UTC(), Title: title, Text: text}
}
