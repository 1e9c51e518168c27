package notify

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"net"
	"net/url"
	"strings"

	mqtt "github.com/eclipse/paho.mqtt.golang"
	"github.com/eclipse/paho.mqtt.golang/packets"

	"github.com/tellwatt/tellwatt/internal/domain"
)

const (
	atLeastOnce = 1
	mqtt311     = 4
	// disconnectTimeoutMillis bounds the wait for the DISCONNECT to be sent.
	disconnectTimeoutMillis = 250
)

type publication struct {
	topic    string
	payload  []byte
	retained bool
}

func parseTopics(address *url.URL) (topics, error) {
	query, err := parseOptions(address, "discovery")
	parsed := topics{cmp.Or(strings.Trim(address.Path, "/"), "tellwatt"), cmp.Or(query.Get("discovery"), "homeassistant")}
	if err == nil && strings.ContainsAny(parsed.base+parsed.discovery, "+#\x00") {
		err = errors.New("a topic cannot hold a wildcard")
	}
	return parsed, err
}

func openMQTT(address *url.URL) (sendFunc, error) {
	topics, err := parseTopics(address)
	if err != nil {
		return nil, err
	}
	return func(ctx context.Context, message domain.Message) error {
		publications, err := topics.buildPublications(message)
		if err != nil {
			return err
		}
		return publish(ctx, address, publications)
	}, nil
}

// publish connects for each message: they are rare, and an idle connection is one more thing to go stale.
func publish(ctx context.Context, address *url.URL, publications []publication) error {
	conn, err := dial(ctx, address)
	if err != nil {
		return err
	}
	password, _ := address.User.Password()
	client := mqtt.NewClient(mqtt.NewClientOptions().
		AddBroker("tcp://" + address.Host).SetProtocolVersion(mqtt311).SetAutoReconnect(false).
		SetClientID("tellwatt" + rand.Text()[:12]).SetUsername(address.User.Username()).SetPassword(password).
		SetCustomOpenConnectionFn(func(*url.URL, mqtt.ClientOptions) (net.Conn, error) { return conn, nil }))
	err = waitForToken(ctx, client.Connect())
	if errors.Is(err, packets.ErrorRefusedNotAuthorised) || errors.Is(err, packets.ErrorRefusedBadUsernameOrPassword) {
		return &deliveryError{reason: "the broker refused the user name or password", isPermanent: true}
	}
	if err != nil {
		return err
	}
	defer client.Disconnect(disconnectTimeoutMillis)
	tokens := make([]mqtt.Token, len(publications))
	for i, p := range publications {
		tokens[i] = client.Publish(p.topic, atLeastOnce, p.retained, p.payload)
	}
	for _, token := range tokens {
		if err := waitForToken(ctx, token); err != nil {
			return err
		}
	}
	return nil
}

func waitForToken(ctx context.Context, token mqtt.Token) error {
	select {
	case <-token.Done():
		return token.Error()
	case <-ctx.Done():
		return ctx.Err()
	}
}
