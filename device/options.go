package device

import (
	"crypto/sha256"
	"crypto/tls"
	"encoding/hex"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Text returns an option, or the fallback if it is absent.
func (a *Address) Text(name, fallback string) string {
	if !slices.Contains(a.knownOptions, name) {
		a.knownOptions = append(a.knownOptions, name)
	}
	if len(a.options[name]) > 1 {
		a.recordError("the option %s is given twice", name)
	}
	if !a.options.Has(name) {
		return fallback
	}
	return a.options.Get(name)
}

// List returns an option whose items are joined by commas.
func (a *Address) List(name string) []string {
	return strings.FieldsFunc(a.Text(name, ""), func(r rune) bool { return r == ',' })
}

// Choice returns an option that is one of the choices. The first is the default.
func (a *Address) Choice(name string, choices ...string) string {
	value := a.Text(name, choices[0])
	if !slices.Contains(choices, value) {
		a.recordError("%s must be one of %s", name, strings.Join(choices, ", "))
		return choices[0]
	}
	return value
}

// Flag returns an option that is true or false.
func (a *Address) Flag(name string, fallback bool) bool {
	value, err := strconv.ParseBool(a.Text(name, strconv.FormatBool(fallback)))
	if err != nil {
		a.recordError("%s must be true or false", name)
	}
	return value
}

// Int returns an option that is an integer from minValue to maxAllowed.
func (a *Address) Int(name string, fallback, minValue, maxAllowed int) int {
	value, err := strconv.Atoi(a.Text(name, strconv.Itoa(fallback)))
	if err != nil || a.options.Has(name) && (value < minValue || value > maxAllowed) {
		a.recordError("%s must be a whole number from %d to %d", name, minValue, maxAllowed)
		return fallback
	}
	return value
}

// Duration returns an option such as 250ms or 2s.
func (a *Address) Duration(name string, fallback time.Duration) time.Duration {
	value, err := time.ParseDuration(a.Text(name, fallback.String()))
	if err != nil || value < time.Millisecond || value > 24*time.Hour {
		a.recordError("%s must be a time from 1ms to 24h, such as 250ms or 2s", name)
		return fallback
	}
	return value
}

// PollInterval returns the option every: the time between polls. The timeout grows to suit it.
func (a *Address) PollInterval(fallback time.Duration) time.Duration {
	a.pollInterval = a.Duration("every", fallback)
	return a.pollInterval
}

// AllowIndependent accepts the option independent, for a feed that need not come from a controller.
func (a *Address) AllowIndependent() { a.independent = a.Flag("independent", false) }

// TLS reads the options tls and fingerprint, and returns nil for a plain connection. A fingerprint,
// the SHA-256 of the device's certificate, takes the place of the default verification.
func (a *Address) TLS(byDefault bool) *tls.Config {
	pinned := strings.ToLower(strings.ReplaceAll(a.Text("fingerprint", ""), ":", ""))
	switch enabled := a.Flag("tls", byDefault || pinned != ""); {
	case !enabled && pinned != "":
		a.recordError("a fingerprint needs tls=true")
		return nil
	case !enabled:
		return nil
	case pinned == "":
		return &tls.Config{ServerName: a.url.Hostname()}
	}
	return &tls.Config{ServerName: a.url.Hostname(), InsecureSkipVerify: true, VerifyConnection: func(state tls.ConnectionState) error {
		if got := Fingerprint(state.PeerCertificates[0].Raw); got != pinned {
			return fmt.Errorf("the certificate's fingerprint is %s, not the one in the URL", got)
		}
		return nil
	}}
}

// Fingerprint returns the value of the option fingerprint for a DER certificate.
func Fingerprint(certificate []byte) string {
	sum := sha256.Sum256(certificate)
	return hex.EncodeToString(sum[:])
}

func (a *Address) recordError(format string, args ...any) {
	if a.err == nil {
		a.err = fmt.Errorf(format, args...)
	}
}

// validateOptions reports the first bad value, or an option that the driver did not read.
func (a *Address) validateOptions() error {
	for _, name := range slices.Sorted(maps.Keys(a.options)) {
		switch {
		case slices.Contains(a.knownOptions, name):
		case isSecretOption(name):
			a.recordError("a password or key goes before the host, as in %s://SECRET@host", a.url.Scheme)
		default:
			a.recordError("there is no option %q (use %s)", name, strings.Join(a.knownOptions, ", "))
		}
	}
	return a.err
}

// ExplainTLS adds to the error about an untrusted certificate how to trust it.
func ExplainTLS(err error) error {
	if untrusted, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return fmt.Errorf("%w; if this is the device's own certificate, add the option fingerprint=%s",
			err, Fingerprint(untrusted.UnverifiedCertificates[0].Raw))
	}
	return err
}
