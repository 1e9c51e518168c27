package domain

import (
	"fmt"
	"net/url"
	"strconv"
)

// FieldError attributes an error to one input field, so that a page can show the field's label in
// place of its key.
type FieldError struct {
	// Key is the field's name in JSON, YAML and forms.
	Key string
	// Index selects the element of a field that is a list.
	Index int
	Err   error
}

func (e *FieldError) Error() string { return e.Key + ": " + e.Err.Error() }
func (e *FieldError) Unwrap() error { return e.Err }

// InvalidField returns an Invalid error for the field with a key.
func InvalidField(key, format string, args ...any) error {
	return &FieldError{Key: key, Err: Invalid(format, args...)}
}

// WrapField is InvalidField for an existing error. It returns nil if err is nil.
func WrapField(key string, err error) error {
	if err == nil {
		return nil
	}
	return InvalidField(key, "%w", err)
}

// ValidateLength returns an error if the value of the field with a key exceeds maxBytes.
func ValidateLength(key, value string, maxBytes int) error {
	if len(value) > maxBytes {
		return InvalidField(key, "%.20q… has %d bytes, expected up to %d", value, len(value), maxBytes)
	}
	return nil
}

// ValidateSecretLength is ValidateLength for a value that an error must not quote, such as a URL.
func ValidateSecretLength(key, value string, maxBytes int) error {
	if len(value) > maxBytes {
		return InvalidField(key, "the text has %d bytes, expected up to %d", len(value), maxBytes)
	}
	return nil
}

// ValidatePort returns an error if a URL has a port outside the range of TCP and UDP.
func ValidatePort(address *url.URL) error {
	if _, err := strconv.ParseUint(address.Port(), 10, 16); err != nil && address.Port() != "" {
		return fmt.Errorf("port %.20s is out of range, expected up to 65535", address.Port())
	}
	return nil
}
