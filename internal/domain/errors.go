// Package domain holds the types that the bus, the store and the notifier share, and the errors
// that a request caused, whose text is shown to the user.
package domain

import (
	"errors"
	"fmt"
	"log/slog"
	"net/http"
)

// ErrNotFound means that there is no such machine, run, alert, model, sink or token.
var ErrNotFound = errors.New("not found")

type requestError struct {
	status int
	error
}

func (f requestError) Unwrap() error { return f.error }

// New returns an error with an HTTP status.
func New(status int, format string, args ...any) error {
	return requestError{status, fmt.Errorf(format, args...)}
}

// Invalid returns an error for input that cannot be used.
func Invalid(format string, args ...any) error {
	return New(http.StatusUnprocessableEntity, format, args...)
}

// Conflict returns an error for a request that the present state rules out.
func Conflict(format string, args ...any) error { return New(http.StatusConflict, format, args...) }

// ErrFromFile refuses a change to something that the configuration file defines.
var ErrFromFile = Conflict("this is set in the configuration file; change it there")

// ErrTooSlow ends the body of a request that has stalled.
var ErrTooSlow error = timeoutError{}

// timeoutError is a net.Error, which is how huma recognizes a timeout.
type timeoutError struct{}

func (timeoutError) Error() string   { return "the request came too slowly; send it again" }
func (timeoutError) Timeout() bool   { return true }
func (timeoutError) Temporary() bool { return true }

// MapToHTTPError returns the HTTP status and the text to show for an error. One that the request did not
// cause goes to the log instead.
func MapToHTTPError(log *slog.Logger, err error) (status int, text string) {
	if status = Status(err); status != http.StatusInternalServerError {
		return status, err.Error()
	}
	log.Error("a request failed", "error", err)
	return status, "tellwatt failed; its log says why"
}

// Status returns the HTTP status for an error.
func Status(err error) int {
	if _, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return http.StatusRequestEntityTooLarge
	}
	if errors.Is(err, ErrTooSlow) {
		return http.StatusRequestTimeout
	}
	if requestErr, ok := errors.AsType[requestError](err); ok {
		return requestErr.status
	}
	if errors.Is(err, ErrNotFound) {
		return http.StatusNotFound
	}
	return http.StatusInternalServerError
}
