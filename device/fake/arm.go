package fake

import (
	"context"
	"fmt"
	"net"
	"net/url"
	"slices"
	"strings"

	"github.com/tellwatt/tellwatt/recording"
)

// Arm is a snapshot as a six-axis controller knows it. What the machine lacks is zero.
type Arm struct {
	// Joints are in radians and Position is in millimetres.
	Joints   [6]float64
	Position [3]float64
	// Signals holds the inputs and then the channels.
	Signals []float64
	// Tags has an Override of 100 if the machine reports none.
	Tags recording.Tags
}

// Arm sorts a snapshot's values by the machine's layout.
func (m *Machine) Arm(now Snapshot) Arm {
	values := make([]float64, m.Layout.Width())
	copy(values, now.Values)
	joints, position, inputs, channels := m.Layout.Split(values)
	arm := Arm{Signals: slices.Concat(inputs, channels), Tags: m.Layout.Tags(values)}
	arm.Tags.Override = mergeValue(100, arm.Tags.Override)
	copy(arm.Joints[:], joints)
	copy(arm.Position[:], position)
	return arm
}

// PoseOption returns the option that omits of a feed what the machine lacks.
func (m *Machine) PoseOption() string {
	switch {
	case !m.Layout.Position:
		return "pose=joints"
	case m.Layout.Joints == 0:
		return "pose=position"
	}
	return "pose=both"
}

// SignalOptions returns the options, each after an &, that ask for the machine's inputs and channels.
// The format turns an index into Arm.Signals into the controller's name for it.
func (m *Machine) SignalOptions(format string) string {
	var inputs, channels []string
	for i := range m.Layout.Inputs {
		inputs = append(inputs, fmt.Sprintf(format, i))
	}
	for i, label := range m.Layout.Channels {
		channels = append(channels, url.QueryEscape(label)+":"+fmt.Sprintf(format, m.Layout.Inputs+i))
	}
	options := ""
	if inputs != nil {
		options += "&input=" + strings.Join(inputs, ",")
	}
	if channels != nil {
		options += "&channel=" + strings.Join(channels, ",")
	}
	return options
}

// Datagrams sends each of a robot's samples to a free loopback port, and returns its host:port. It
// acts on every fault but Refuse.
func (m *Machine) Datagrams(ctx context.Context, encode func(Snapshot) []byte) (string, error) {
	loopback := &net.UDPAddr{IP: net.IPv4(127, 0, 0, 1)}
	free, err := net.ListenUDP("udp4", loopback)
	if err != nil {
		return "", err
	}
	defer free.Close()
	sender, err := net.ListenUDP("udp4", loopback)
	if err != nil {
		return "", err
	}
	samples, target := m.Watch(ctx, recording.Arm), free.LocalAddr()
	go func() {
		defer sender.Close()
		for now := range samples {
			_, _ = sender.WriteTo(m.Corrupt(encode(now)), target) // A robot sends whether or not it is heard.
		}
	}()
	return target.String(), nil
}
