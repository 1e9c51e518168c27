package notify

import (
	"cmp"
	"context"
	"errors"
	"net/url"
	"path"
	"regexp"
	"strings"

	"github.com/tellwatt/tellwatt/internal/domain"
)

// https://docs.ntfy.sh/publish/#publish-as-json
type ntfyMessage struct {
	Topic    string `json:"topic"`
	Title    string `json:"title"`
	Message  string `json:"message"`
	Priority int    `json:"priority"`
	Click    string `json:"click,omitempty"`
}

const ntfySilent = 2

var ntfyPriorities = map[domain.MessageKind]int{domain.MessageAlert: 5, domain.MessageBlind: 4, domain.MessagePause: 4, domain.MessageUnchecked: 4, domain.MessageTest: 3}

func openNtfy(address *url.URL) (sendFunc, error) {
	if _, err := parseOptions(address); err != nil {
		return nil, err
	}
	root, topic := path.Split(strings.TrimRight(address.Path, "/"))
	if topic == "" {
		return nil, errors.New("it needs a host and a topic, as in ntfy://ntfy.sh/TOPIC")
	}
	if valid, _ := regexp.MatchString(`^[-_A-Za-z0-9]{1,64}$`, topic); !valid {
		return nil, errors.New("a topic has up to 64 Latin letters, digits, - and _")
	}
	server := toHTTPURL(address)
	server.Path = root
	// An access token is the password of the empty user name.
	if token := address.User.Username(); strings.HasPrefix(token, "tk_") {
		server.User = url.UserPassword("", token)
	}
	return func(ctx context.Context, message domain.Message) error {
		m := sanitizeMessage(message)
		return postJSON(ctx, server, userAgent, ntfyMessage{topic, escapeEncodedWords(m.Title), cmp.Or(m.Text, m.Title), cmp.Or(ntfyPriorities[m.Kind], ntfySilent), m.Link})
	}, nil
}
