package armdev

import (
	"context"
	"errors"
	"net"
	"os"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/tellwatt/tellwatt/device"
)

func openSocket(t *testing.T, host byte) *net.UDPConn {
	conn, err := net.ListenUDP("udp4", &net.UDPAddr{IP: net.IPv4(127, 0, 0, host)})
	if err != nil {
		t.Skipf("this system has only one loopback address: %v", err)
	}
	t.Cleanup(func() { conn.Close() })
	return conn
}

func TestReceivesOnlyFromTheRobotInOrderAndNeverSends(t *testing.T) {
	robot, otherSender, free := openSocket(t, 1), openSocket(t, 2), openSocket(t, 1)
	free.Close()
	send := func(from *net.UDPConn, texts ...string) {
		for _, text := range texts {
			if _, err := from.WriteTo([]byte(text), free.LocalAddr()); err != nil {
				t.Error(err)
			}
		}
	}
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	probe, received := context.WithCancel(ctx)
	defer received()
	go device.Poll(probe, time.Millisecond, func() error { //nolint:errcheck // It ends once it is heard.
		_, err := robot.WriteTo([]byte("60"), free.LocalAddr())
		return err
	})
	var clocks []float64
	err := Datagrams{HostPort: free.LocalAddr().String(), Decode: func(datagram []byte) (device.Robot, error) {
		clock, err := strconv.ParseFloat(string(datagram), 64)
		return device.Robot{Timed: true, Clock: clock}, err
	}}.Run(ctx, func(reading device.Reading) {
		if clocks = append(clocks, reading.(device.Robot).Clock); len(clocks) == 1 {
			received()
			send(otherSender, "60.1", "not a number")
			send(robot, "60.4", "60.4", "60.2", "60.5", "3", "end")
		}
	})
	// A last probe may arrive after the restart.
	if clocks = slices.DeleteFunc(clocks, func(clock float64) bool { return clock == 60 }); !errors.Is(err, strconv.ErrSyntax) || !slices.Equal(clocks, []float64{60.4, 60.5, 3}) {
		t.Errorf("got %v and %v", clocks, err)
	}
	if err := robot.SetReadDeadline(time.Now().Add(20 * time.Millisecond)); err != nil {
		t.Fatal(err)
	}
	if _, err := robot.Read(make([]byte, 1)); !errors.Is(err, os.ErrDeadlineExceeded) {
		t.Errorf("the robot was answered: %v", err)
	}
}
