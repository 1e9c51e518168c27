package notify

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/tellwatt/tellwatt/internal/domain"
)

const attemptTimeout = 15 * time.Second

type sendFunc func(context.Context, domain.Message) error

// protocol is one kind of sink.
type protocol struct {
	// open checks a URL. Its errors quote no part of it.
	open func(*url.URL) (sendFunc, error)
	// isForHumans marks the protocols whose messages a person reads.
	isForHumans bool
}

var protocols = map[string]protocol{
	"https": {openWebhook, false}, "http": {openWebhook, false},
	"ntfy": {openNtfy, true}, "ntfy+http": {openNtfy, true},
	"telegram": {openTelegram, true}, "telegram+http": {openTelegram, true},
	"discord": {openDiscord, true}, "discord+http": {openDiscord, true},
	"slack": {openSlack, true}, "slack+http": {openSlack, true},
	"smtp": {openMail, true}, "smtps": {openMail, true}, "smtp+plain": {openMail, true},
	"mqtt": {openMQTT, false}, "mqtts": {openMQTT, false},
	"syslog": {openSyslog, false}, "syslog+tcp": {openSyslog, false}, "syslog+tls": {openSyslog, false},
}

// Sender delivers to one sink URL, one attempt at a time. It holds no connection and is safe for concurrent use.
type Sender struct {
	redacted    string
	isForHumans bool
	send        sendFunc
}

// Open checks a sink's URL, and contacts nothing.
func Open(rawURL string) (*Sender, error) {
	address, err := domain.ParseSecretURL(rawURL)
	if err != nil {
		return nil, err
	}
	detectChatScheme(address)
	protocol, ok := protocols[address.Scheme]
	if !ok {
		return nil, fmt.Errorf("the URL must start with one of %s", strings.Join(slices.Sorted(maps.Keys(protocols)), ", "))
	}
	send, err := protocol.open(address)
	if err != nil {
		return nil, fmt.Errorf("%s URL: %w", address.Scheme, err)
	}
	return &Sender{domain.RedactURL(address), protocol.isForHumans, send}, nil
}

// Accepts reports whether the sink receives a kind of message. Send ignores the others.
func (s *Sender) Accepts(kind domain.MessageKind) bool {
	return !s.isForHumans || kind != domain.MessageCleared
}

// Send makes one attempt, of at most 15 seconds. Pass its error to ClassifyError.
func (s *Sender) Send(ctx context.Context, message domain.Message) error {
	if !s.Accepts(message.Kind) {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, attemptTimeout)
	defer cancel()
	if err := s.send(ctx, message); err != nil {
		return fmt.Errorf("%s: %w", s, sanitizeError(ctx, err))
	}
	return nil
}

// String returns the URL without its secrets.
func (s *Sender) String() string { return s.redacted }

// LogValue makes structured logs show the same as String.
func (s *Sender) LogValue() slog.Value { return slog.StringValue(s.redacted) }

// Redact returns a sink's URL without its secrets.
func Redact(rawURL string) string {
	sink, err := Open(rawURL)
	if err != nil {
		return "(invalid URL)"
	}
	return sink.String()
}

// parseOptions returns a URL's query, refusing other keys than those named. That also catches a password
// with a bare / ? or #, whose first part would be taken for a port and shown.
func parseOptions(address *url.URL, keys ...string) (url.Values, error) {
	if address.Fragment != "" || strings.Contains(address.Path, "@") {
		return nil, errors.New("write / and # in a password as %2F and %23")
	}
	// A plus is part of an e-mail address more often than it is a space.
	query, err := url.ParseQuery(strings.ReplaceAll(address.RawQuery, "+", "%2B"))
	if err != nil {
		return nil, errors.New("the part after ? is not of the form key=value&key=value")
	}
	for key := range query {
		if !slices.Contains(keys, key) {
			return nil, fmt.Errorf("it has an unknown option; the options are %q", keys)
		}
	}
	return query, nil
}
