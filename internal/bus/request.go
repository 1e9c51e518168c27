package bus

import (
	"context"
	"errors"
	"fmt"

	"github.com/nats-io/nats.go"
)

type response[Result any] struct {
	Result Result `json:"result,omitzero"`
	Error  string `json:"error,omitempty"`
}

// errNoResponse wraps the error of a request that was not answered.
var errNoResponse = errors.New("no response")

func request[Result, Query any](ctx context.Context, b *Bus, subject string, query Query) (result Result, err error) {
	data, err := MarshalMessage(query)
	if err != nil {
		return result, err
	}
	message, err := b.conn.RequestWithContext(ctx, subject, data)
	if err != nil {
		return result, fmt.Errorf("%w: %w", errNoResponse, err)
	}
	decoded, err := UnmarshalMessage[response[Result]](message.Data)
	if err == nil && decoded.Error != "" {
		err = errors.New(decoded.Error)
	}
	return decoded.Result, err
}

// serveRequests handles each request in its own goroutine, so that a slow one delays no other.
func serveRequests[Query, Result any](ctx context.Context, b *Bus, subject string, handle func(subject string, query Query) (Result, error)) error {
	return b.subscribe(ctx, subject, func(message *nats.Msg) {
		go func() {
			var reply response[Result]
			query, err := UnmarshalMessage[Query](message.Data)
			if err == nil {
				reply.Result, err = handle(message.Subject, query)
			}
			if err != nil {
				reply = response[Result]{Error: err.Error()}
			}
			if data, err := MarshalMessage(reply); err == nil {
				_ = message.Respond(data) // On failure the requester times out, and reports that.
			}
		}()
	})
}
