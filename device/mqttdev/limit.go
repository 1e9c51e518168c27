package mqttdev

import (
	"net"

	"github.com/tellwatt/tellwatt/device"
)

const maxPacketBytes = 1 << 20

// limitedConn refuses a packet by its header, since paho sets aside whatever length that states, up
// to 256 MiB. A header is one byte for the kind, and then the length at seven bits a byte.
type limitedConn struct {
	net.Conn
	refuse func(error)
	// headerBytes counts those read of a header, and left those still to come of a packet's body.
	headerBytes, length, left int
}

func (c *limitedConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	for rest := p[:n]; len(rest) > 0; {
		if c.left > 0 {
			body := min(c.left, len(rest))
			c.left, rest = c.left-body, rest[body:]
			continue
		}
		if !c.takeHeader(rest[0]) {
			tooLong := device.NewMalformedError("a message is longer than %d MiB", maxPacketBytes>>20)
			c.refuse(tooLong)
			return 0, tooLong
		}
		rest = rest[1:]
	}
	return n, err
}

func (c *limitedConn) takeHeader(b byte) (fits bool) {
	const more, maxHeaderBytes = 0x80, 5
	if c.headerBytes++; c.headerBytes == 1 {
		return true
	}
	c.length |= int(b&^more) << (7 * (c.headerBytes - 2))
	if b&more == 0 {
		c.headerBytes, c.length, c.left = 0, 0, c.length
	}
	return c.headerBytes < maxHeaderBytes && c.left <= maxPacketBytes
}
