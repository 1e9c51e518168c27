package notify

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"time"
)

// deliveryError has a locally generated message. A peer's response may echo a secret, so it is never included.
type deliveryError struct {
	reason      string
	isPermanent bool
	// status is the HTTP status of a retryable response, or 0.
	status     int
	retryDelay time.Duration
	// migratedChatID is the ID that Telegram says a group now has, or 0.
	migratedChatID int64
}

func (f *deliveryError) Error() string { return f.reason }

// ClassifyError reports whether the send that returned err may succeed later, and the delay that
// the service requested (often 0).
func ClassifyError(err error) (retryDelay time.Duration, isRetryable bool) {
	if deliveryErr, ok := errors.AsType[*deliveryError](err); ok {
		return min(deliveryErr.retryDelay, maxRetryDelay), !deliveryErr.isPermanent
	}
	return 0, false
}

// sanitizeError turns any error into one that is safe to show.
func sanitizeError(ctx context.Context, err error) *deliveryError {
	if deliveryErr, ok := errors.AsType[*deliveryError](err); ok {
		return deliveryErr
	}
	if errors.Is(ctx.Err(), context.Canceled) {
		return &deliveryError{reason: "interrupted"}
	}
	if ctx.Err() != nil {
		return &deliveryError{reason: "the request timed out"}
	}
	if certificate, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return &deliveryError{reason: certificate.Error()}
	}
	if network, ok := errors.AsType[*net.OpError](err); ok {
		return &deliveryError{reason: network.Error()}
	}
	return &deliveryError{reason: "the server closed the connection or uses another protocol; check the scheme and port"}
}
