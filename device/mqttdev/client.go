// Package mqttdev is the MQTT connection of the drivers.
package mqttdev

import (
	"context"
	"crypto/rand"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/url"
	"time"

	paho "github.com/eclipse/paho.mqtt.golang"
	"github.com/eclipse/paho.mqtt.golang/packets"

	"github.com/tellwatt/tellwatt/device"
)

// Broker says how to reach an MQTT broker.
type Broker struct {
	HostPort       string
	User, Password string
	// TLS is nil for a plain connection.
	TLS *tls.Config
}

// NewBroker reads a broker's host and login from an address, with the options tls and fingerprint.
func NewBroker(address *device.Address) Broker {
	// MQTT has no password without a user, so a lone name before the @ is the user.
	broker := Broker{HostPort: address.HostPort(1883), User: address.User(address.Secret()), TLS: address.TLS(false)}
	if address.User("") != "" {
		broker.Password = address.Secret()
	}
	if broker.TLS != nil {
		broker.HostPort = address.HostPort(8883)
	}
	return broker
}

// Message is one publication.
type Message struct {
	Topic   string
	Payload []byte
	// Retained marks an old message that the broker had kept.
	Retained bool
}

// Conn is a connection that never reconnects by itself, so that an outage shows.
type Conn struct {
	client   paho.Client
	ctx      context.Context
	cancel   context.CancelCauseFunc
	messages chan Message
}

// Connect logs in. The connection ends with ctx or Close.
func (b Broker) Connect(ctx context.Context) (*Conn, error) {
	c := &Conn{messages: make(chan Message, 1024)}
	c.ctx, c.cancel = context.WithCancelCause(ctx)
	c.client = paho.NewClient(paho.NewClientOptions().
		AddBroker("tcp://" + b.HostPort).SetUsername(b.User).SetPassword(b.Password).
		SetClientID("tellwatt" + rand.Text()[:14]).SetProtocolVersion(4).
		SetAutoReconnect(false).SetKeepAlive(10 * time.Second).
		SetCustomOpenConnectionFn(func(*url.URL, paho.ClientOptions) (net.Conn, error) {
			conn, err := b.dial(c.ctx)
			return &limitedConn{Conn: conn, refuse: c.cancel}, err
		}).
		SetConnectionLostHandler(func(_ paho.Client, err error) { c.cancel(err) }))
	err := c.wait(c.client.Connect())
	if errors.Is(err, packets.ErrorRefusedBadUsernameOrPassword) || errors.Is(err, packets.ErrorRefusedNotAuthorised) {
		err = device.ErrUnauthorized
	}
	if err != nil {
		c.cancel(err)
		return nil, device.ExplainTLS(err)
	}
	return c, nil
}

func (b Broker) dial(ctx context.Context) (net.Conn, error) {
	conn, err := device.Dial(ctx, b.HostPort)
	if err != nil || b.TLS == nil {
		return conn, err
	}
	secure := tls.Client(conn, b.TLS)
	return secure, secure.HandshakeContext(ctx)
}

// Subscribe asks for a topic's messages, which Receive then delivers.
func (c *Conn) Subscribe(topic string) error {
	token := c.client.Subscribe(topic, 0, func(_ paho.Client, message paho.Message) {
		select {
		case c.messages <- Message{message.Topic(), message.Payload(), message.Retained()}:
		case <-c.ctx.Done():
		}
	})
	if err := c.wait(token); err != nil {
		return err
	}
	const refused = 0x80
	if subscription, ok := token.(*paho.SubscribeToken); ok && subscription.Result()[topic] == refused {
		return fmt.Errorf("%w: this user may not read %s", device.ErrUnauthorized, topic)
	}
	return nil
}

// Publish sends a message, and at QoS 1 waits until the broker has it.
func (c *Conn) Publish(topic string, qos byte, payload []byte) error {
	return c.wait(c.client.Publish(topic, qos, false, payload))
}

// Receive hands each message to handle, until that fails or the connection ends.
func (c *Conn) Receive(handle func(Message) error) error {
	for {
		select {
		case <-c.ctx.Done():
			return context.Cause(c.ctx)
		case message := <-c.messages:
			if err := handle(message); err != nil {
				return err
			}
		}
	}
}

// Close ends the connection.
func (c *Conn) Close() {
	const graceMilliseconds = 100
	c.client.Disconnect(graceMilliseconds)
	c.cancel(nil)
}

func (c *Conn) wait(token paho.Token) error {
	select {
	case <-token.Done():
		return token.Error()
	case <-c.ctx.Done():
		return context.Cause(c.ctx)
	}
}

// Listen connects, subscribes to one topic and receives its messages.
func (b Broker) Listen(ctx context.Context, topic string, handle func(Message) error) error {
	conn, err := b.Connect(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	if err := conn.Subscribe(topic); err != nil {
		return err
	}
	return conn.Receive(handle)
}
