package fake

import (
	"context"
	"crypto/tls"
	"net"
	"sync"

	"github.com/eclipse/paho.mqtt.golang/packets"
)

// Broker is as much of an MQTT 3.1.1 broker as one device needs. It acts on every fault.
type Broker struct {
	// User is the one user who may log in.
	User string
	// TLS is nil for a plain connection.
	TLS *tls.Config
	// Subscribed runs for each subscription until its ctx ends, and publishes to that subscriber.
	Subscribed func(ctx context.Context, topic string, publish func(payload []byte))
	// Published, if set, receives what clients publish.
	Published func(topic string, payload []byte)
}

// MQTT serves a broker, and returns host:port.
func (m *Machine) MQTT(ctx context.Context, broker Broker) (string, error) {
	return m.TCP(ctx, broker.TLS, func(ctx context.Context, conn net.Conn) {
		client := &brokerClient{Broker: broker, machine: m, conn: conn}
		if !client.logIn() {
			return
		}
		for {
			packet, err := packets.ReadPacket(conn)
			if err != nil {
				return
			}
			client.answer(ctx, packet)
		}
	})
}

type brokerClient struct {
	Broker
	machine *Machine
	writing sync.Mutex
	conn    net.Conn
}

func (c *brokerClient) logIn() bool {
	packet, _ := packets.ReadPacket(c.conn)
	connect, ok := packet.(*packets.ConnectPacket)
	if !ok {
		return false
	}
	reply := &packets.ConnackPacket{MessageType: packets.Connack}
	if connect.Username != c.User || string(connect.Password) != c.machine.Password() {
		reply.ReturnCode = packets.ErrRefusedNotAuthorised
	}
	c.send(reply)
	return reply.ReturnCode == packets.Accepted
}

func (c *brokerClient) answer(ctx context.Context, packet packets.ControlPacket) {
	switch packet := packet.(type) {
	case *packets.PingreqPacket:
		c.send(packets.NewControlPacket(packets.Pingresp))
	case *packets.SubscribePacket:
		c.send(&packets.SubackPacket{
			MessageType: packets.Suback,
			MessageID:   packet.MessageID, ReturnCodes: make([]byte, len(packet.Topics)),
		})
		for _, topic := range packet.Topics {
			go c.Subscribed(ctx, topic, func(payload []byte) {
				c.send(&packets.PublishPacket{
					MessageType: packets.Publish,
					TopicName:   topic, Payload: c.machine.Corrupt(payload),
				})
			})
		}
	case *packets.PublishPacket:
		if c.Published != nil {
			c.Published(packet.TopicName, packet.Payload)
		}
		if packet.Qos > 0 {
			c.send(&packets.PubackPacket{MessageType: packets.Puback, MessageID: packet.MessageID})
		}
	}
}

func (c *brokerClient) send(packet packets.ControlPacket) {
	c.writing.Lock()
	defer c.writing.Unlock()
	if packet.Write(c.conn) != nil {
		c.conn.Close()
	}
}
