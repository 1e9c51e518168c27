package armdev

import (
	"context"
	"errors"
	"fmt"
	"math"
	"net"

	"github.com/tellwatt/tellwatt/device"
)

// Datagrams is the driver of a controller that sends one row in each UDP datagram. It never sends
// anything, since a reply can move the robot.
type Datagrams struct {
	// HostPort is the robot's host, with the port on this computer that it sends to.
	HostPort string
	Decode   func(datagram []byte) (device.Robot, error)
}

// Run listens on the one local address that faces the robot, and ignores every other sender.
func (d Datagrams) Run(ctx context.Context, emit func(device.Reading)) error {
	conn, robot, err := d.listen(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	buffer := make([]byte, math.MaxUint16)
	latest := math.Inf(-1)
	for {
		size, sender, err := conn.ReadFromUDP(buffer)
		if err != nil {
			return err
		}
		if !sender.IP.Equal(robot) {
			continue
		}
		row, err := d.Decode(buffer[:size])
		if err != nil {
			return err
		}
		// A datagram may come twice or late. A longer step back is a restart of the clock.
		const lateSeconds = 1
		if row.Timed && row.Clock <= latest && latest-row.Clock < lateSeconds {
			continue
		}
		latest = row.Clock
		emit(row)
	}
}

func (d Datagrams) listen(ctx context.Context) (*net.UDPConn, net.IP, error) {
	// Dialling UDP sends nothing: it resolves the name and picks the route.
	route, err := new(net.Dialer).DialContext(ctx, "udp4", d.HostPort)
	if err != nil {
		return nil, nil, err
	}
	route.Close()
	local, robot := route.LocalAddr().(*net.UDPAddr), route.RemoteAddr().(*net.UDPAddr)
	conn, err := net.ListenUDP("udp4", &net.UDPAddr{IP: local.IP, Port: robot.Port})
	if err != nil {
		return nil, nil, fmt.Errorf("%w (each robot needs a port of its own)", err)
	}
	const bufferBytes = 1 << 20
	if err := conn.SetReadBuffer(bufferBytes); err != nil {
		return nil, nil, errors.Join(err, conn.Close())
	}
	return conn, robot.IP, nil
}
