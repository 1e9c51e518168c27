package notify

import (
	"context"
	"net/http"
	"net/url"

	"github.com/tellwatt/tellwatt/internal/domain"
)

// SendHeartbeat fetches the URL of an external watchdog once. Its error holds no secret.
func SendHeartbeat(ctx context.Context, address *url.URL) error {
	sender := Sender{redacted: domain.RedactURL(address), send: func(ctx context.Context, _ domain.Message) error {
		return sendRequest(ctx, http.MethodGet, address, http.Header{}, nil)
	}}
	return sender.Send(ctx, domain.Message{})
}
