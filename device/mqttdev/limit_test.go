package mqttdev_test

import (
	"errors"
	"io"
	"net"
	"slices"
	"testing"

	"github.com/eclipse/paho.mqtt.golang/packets"

	"github.com/tellwatt/tellwatt/device"
	"github.com/tellwatt/tellwatt/device/mqttdev"
)

func TestAHugePacketIsRefusedByItsHeader(t *testing.T) {
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	received := make(chan struct{})
	go func() {
		conn, err := listener.Accept()
		if err != nil {
			return
		}
		defer conn.Close()
		const length = 3 + 300
		publication := slices.Concat([]byte{0x30, length%128 + 128, length / 128, 0, 1, 't'}, slices.Repeat([]byte{0xff}, 300))
		for _, reply := range [][]byte{{0x20, 2, 0, 0}, append([]byte{0x90, 3, 0, 1, 0}, publication...)} {
			_, _ = packets.ReadPacket(conn)
			_, _ = conn.Write(reply)
		}
		<-received
		_, _ = conn.Write([]byte{0x30, 0xff, 0xff, 0xff, 0x7f})
		_, _ = io.Copy(io.Discard, conn)
	}()
	size := 0
	err = mqttdev.Broker{HostPort: listener.Addr().String()}.Listen(t.Context(), "t", func(message mqttdev.Message) error {
		size = len(message.Payload)
		close(received)
		return nil
	})
	if !errors.Is(err, device.ErrMalformedResponse) || size != 300 {
		t.Errorf("a message of %d bytes, and then: %v", size, err)
	}
}
