package domain

import (
	"errors"
	"net/url"
	"strings"
)

// redactionMark replaces the part of a URL that may hold secrets.
const redactionMark = "…"

// ParseSecretURL parses a sink's or heartbeat's URL. Its errors quote no part of it.
func ParseSecretURL(rawURL string) (*url.URL, error) {
	if strings.Contains(rawURL, redactionMark) {
		return nil, errors.New("the URL is shown without its secrets, so to change it enter the whole URL again")
	}
	address, err := url.Parse(strings.TrimSpace(rawURL))
	if err != nil || address.Hostname() == "" {
		return nil, errors.New("not a URL of the form scheme://host/…; write / ? # and % in a password as %2F %3F %23 and %25")
	}
	// With an unescaped / in a password, the "port" is the start of that password.
	if err := ValidatePort(address); err != nil && (address.User != nil || !strings.Contains(rawURL, "@")) {
		return nil, err
	}
	return address, nil
}

// RedactURL keeps only the scheme and host, since services put secrets in every other part.
func RedactURL(address *url.URL) string {
	return address.Scheme + "://" + address.Host + "/" + redactionMark
}
