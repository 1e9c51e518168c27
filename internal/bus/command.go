package bus

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"
)

// Verb is something that the hub can ask of a collector.
type Verb string

// The verbs.
const (
	// Pause pauses the machine, if it is still in the command's run.
	Pause Verb = "pause"
	// Diagnose returns the doctor's report.
	Diagnose Verb = "examine"
	// SetNextJob names the trusted job of the next print, or clears it. Its result is the job's ID.
	SetNextJob Verb = "expect"
	// Upload passes a trusted job on to the printer's host.
	Upload Verb = "upload"
)

// PausePending is the result of a Pause that the host has queued but not carried out yet.
const PausePending = `"pending"`

// Command is a request about one machine.
type Command struct {
	Verb    Verb   `json:"-"`
	Machine string `json:"machine"`
	Run     string `json:"run,omitempty"`
	Job     string `json:"job,omitempty"`
	// Directory and Start say where an upload goes on the host, and whether to print it.
	Directory string `json:"directory,omitempty"`
	Start     bool   `json:"start,omitempty"`
	// Duration is how long to examine the machine for, or the timeout of an upload.
	Duration time.Duration `json:"length,omitempty"`
}

// SendCommand sends a command to a collector, once, and waits for its response.
func (b *Bus) SendCommand(ctx context.Context, collector string, command Command) (json.RawMessage, error) {
	result, err := request[json.RawMessage](ctx, b, commandPrefix+collector+"."+string(command.Verb), command)
	if errors.Is(err, errNoResponse) {
		err = fmt.Errorf("the collector %s does not answer: %w", collector, err)
	}
	return result, err
}

// ServeCommands handles a collector's commands until ctx ends.
func (b *Bus) ServeCommands(ctx context.Context, collector string, handle func(Command) (json.RawMessage, error)) error {
	prefix := commandPrefix + collector + "."
	return serveRequests(ctx, b, prefix+"*", func(subject string, command Command) (json.RawMessage, error) {
		command.Verb = Verb(strings.TrimPrefix(subject, prefix))
		return handle(command)
	})
}
