package device

import (
	"errors"
	"fmt"
)

// The ways in which a device fails, other than being unreachable. Drivers wrap them.
var (
	// ErrUnauthorized is a password, key or token that is wrong or missing.
	ErrUnauthorized = errors.New("the password or key was refused")
	// ErrMalformedResponse is a response that does not follow the protocol, or holds an impossible value.
	ErrMalformedResponse = errors.New("malformed response")
	// ErrImpossiblePower is an ErrMalformedResponse with a power that no printer draws.
	ErrImpossiblePower = errors.New("impossible power")
	// ErrReadTimeout is a device that sends nothing before its timeout.
	ErrReadTimeout = errors.New("no reading")
	// ErrUnavailable is a device that responds, but says that it has nothing to give, such as a host
	// whose printer is off.
	ErrUnavailable = errors.New("unavailable")
	// ErrNotPrinting is a pause that found no print to pause.
	ErrNotPrinting = errors.New("nothing is printing")
	// ErrPausePending is a pause that the machine has accepted and will execute later.
	ErrPausePending = errors.New("the pause is pending until the running macro or heat-up ends")
	// ErrClosed is a connection or input that the other side ended.
	ErrClosed = errors.New("the peer closed the connection")
)

// NewMalformedError returns an ErrMalformedResponse with its reason.
func NewMalformedError(format string, args ...any) error {
	return fmt.Errorf("%w: %w", ErrMalformedResponse, fmt.Errorf(format, args...))
}

// deviceError shows a scrubbed message and keeps its cause for errors.Is alone.
type deviceError struct {
	message string
	cause   error
}

func (e *deviceError) Error() string { return e.message }

func (e *deviceError) Is(target error) bool { return errors.Is(e.cause, target) }
