package device

import (
	"errors"
	"net"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Address is a device's URL. Secrets go before the @, and all that stands there is hidden.
// Its getters note a bad or missing value, which Open then reports, so drivers need not check.
type Address struct {
	url          *url.URL
	options      url.Values
	knownOptions []string
	err          error

	pollInterval time.Duration
	independent  bool
}

const redactedText = "***"

// ParseAddress reads a device's URL. Its errors do not quote the URL.
func ParseAddress(rawURL string) (*Address, error) {
	const advice = "write it as scheme://user:password@host:port/path?option=value, " +
		"with / ? # @ % and spaces in a password or path as %2F %3F %23 %40 %25 and %20"
	parsed, err := url.Parse(strings.TrimSpace(rawURL))
	// An @ further on means that an unescaped character has cut a password short.
	if err != nil || parsed.Scheme == "" || parsed.Opaque != "" || parsed.Fragment != "" ||
		strings.Contains(parsed.EscapedPath()+parsed.RawQuery, "@") {
		return nil, errors.New("a device's URL cannot be read: " + advice)
	}
	// A semicolon is text, as in OPC UA's ns=2;s=Axis.
	options, err := url.ParseQuery(strings.ReplaceAll(parsed.RawQuery, ";", "%3B"))
	if err != nil {
		return nil, errors.New("the options in a device's URL cannot be read: " + advice)
	}
	return &Address{url: parsed, options: options}, nil
}

// Redact returns a device's URL without its secrets.
func Redact(rawURL string) string {
	if opened, err := Open(rawURL); err == nil {
		return opened.String()
	}
	address, err := ParseAddress(rawURL)
	if err != nil {
		return redactedText
	}
	return address.String()
}

// String returns the URL without its secrets, which any option that no driver has read may be.
func (a *Address) String() string {
	redacted := a.url.Scheme + "://"
	if a.url.User != nil {
		redacted += redactedText + "@"
	}
	redacted += a.url.Host + a.url.EscapedPath()
	separator := "?"
	for option := range strings.SplitSeq(a.url.RawQuery, "&") {
		if name, _, _ := strings.Cut(option, "="); option != "" && (isSecretOption(name) || !slices.Contains(a.knownOptions, name)) {
			option = name + "=" + redactedText
		}
		if option != "" {
			redacted, separator = redacted+separator+option, "&"
		}
	}
	return redacted
}

// isSecretOption catches a secret that the user gave as an option, before that is refused.
func isSecretOption(option string) bool {
	for _, word := range [...]string{"pass", "pw", "key", "token", "secret", "code", "auth"} {
		if strings.Contains(strings.ToLower(option), word) {
			return true
		}
	}
	return false
}

// redactSecret hides the secret where a library or the device has quoted it.
func (a *Address) redactSecret(message string) string {
	secret := a.Secret()
	if secret == "" {
		return message
	}
	quoted := strconv.Quote(secret)
	return strings.NewReplacer(secret, redactedText, url.QueryEscape(secret), redactedText, url.PathEscape(secret), redactedText,
		quoted[1:len(quoted)-1], redactedText).Replace(message)
}

// Scheme returns the URL's scheme, in lower case.
func (a *Address) Scheme() string { return a.url.Scheme }

// Host returns the host as written, with any port. It may be empty.
func (a *Address) Host() string { return a.url.Host }

// HostPort returns host:port for dialling. The host is required.
func (a *Address) HostPort(defaultPort int) string {
	if a.url.Hostname() == "" {
		a.recordError("the host is missing")
	}
	port := a.url.Port()
	if port == "" {
		port = strconv.Itoa(defaultPort)
	}
	return net.JoinHostPort(a.url.Hostname(), port)
}

// Path returns the unescaped path, with its leading slash. It may be empty.
func (a *Address) Path() string { return a.url.Path }

// SerialPort returns the port that scheme:///dev/ttyUSB0 or scheme://COM3 names. It is required.
func (a *Address) SerialPort() string {
	if (a.url.Host == "") == (a.url.Path == "") {
		a.recordError("name a serial port, as in %[1]s:///dev/ttyUSB0 with three slashes, or %[1]s://COM3", a.url.Scheme)
	}
	return a.url.Host + a.url.Path
}

// User returns the name in user:password@, or the fallback if only a secret, or nothing, is given.
func (a *Address) User(fallback string) string {
	if _, hasPassword := a.url.User.Password(); hasPassword && a.url.User.Username() != "" {
		return a.url.User.Username()
	}
	return fallback
}

// Secret returns the password in user:password@, or the key, token or password in secret@.
func (a *Address) Secret() string {
	if password, hasPassword := a.url.User.Password(); hasPassword {
		return password
	}
	return a.url.User.Username()
}
