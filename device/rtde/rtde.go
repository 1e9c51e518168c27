// Package rtde reads a Universal Robots arm through its Real-Time Data Exchange interface:
//
//	rtde://robot.example?rate=125&input=actual_digital_input_bits.0&channel=actual_current.1
//
// It asks for outputs only, so it cannot move the arm or take an input from another program.
package rtde

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"net"
	"slices"
	"strconv"

	"github.com/tellwatt/tellwatt/device"
	"github.com/tellwatt/tellwatt/device/armdev"
	"github.com/tellwatt/tellwatt/recording"
)

func init() {
	device.Register(device.Scheme{
		Name: "rtde", Title: "Universal Robots arm (RTDE)", Example: "rtde://robot.example", Source: recording.Arm, Open: open,
	})
}

// The controllers' own rates, in Hz.
const cb3Rate, eSeriesRate = 125, 500

type driver struct {
	hostPort, dashboard string
	// rate is 0 for the controller's own.
	rate      int
	selection armdev.Selection
}

func open(address *device.Address) (device.Driver, error) {
	d := &driver{hostPort: address.HostPort(30004), rate: address.Int("rate", 0, 1, eSeriesRate)}
	d.selection.ReadPose(address)
	d.selection.ReadSignals(address)
	d.selection.Declare(true, false, false)
	host, _, err := net.SplitHostPort(d.hostPort)
	d.dashboard = net.JoinHostPort(host, strconv.Itoa(address.Int("dashboard", 29999, 1, math.MaxUint16)))
	return d, err
}

// standardSignals come before the user's, at the indices that the constants below give.
var standardSignals = []string{
	"timestamp", "runtime_state", "safety_mode",
	"actual_q.0", "actual_q.1", "actual_q.2", "actual_q.3", "actual_q.4", "actual_q.5",
	"actual_qd.0", "actual_qd.1", "actual_qd.2", "actual_qd.3", "actual_qd.4", "actual_qd.5",
	"actual_TCP_pose.0", "actual_TCP_pose.1", "actual_TCP_pose.2", "target_speed_fraction",
}

const timeIndex, runtimeIndex, safetyIndex, jointsIndex, speedsIndex, positionIndex, overrideIndex, userIndex = 0, 1, 2, 3, 9, 15, 18, 19

func (d *driver) Run(ctx context.Context, emit func(device.Reading)) error {
	conn, err := device.Dial(ctx, d.hostPort)
	if err != nil {
		return err
	}
	defer conn.Close()
	return d.receiveRows(conn, emit)
}

func (d *driver) receiveRows(conn io.ReadWriter, emit func(device.Reading)) error {
	packets := newStream(conn)
	agreed, err := d.start(packets)
	if err != nil {
		if packets.lastMessage != "" {
			err = fmt.Errorf("%w (the controller says %q)", err, packets.lastMessage)
		}
		return err
	}
	values := make([]float64, len(agreed.fields))
	var state recording.State
	for {
		data, err := packets.expect(kindData)
		if err != nil {
			return err
		}
		if err := agreed.decode(data, values); err != nil {
			return err
		}
		const millimetres = 1000
		// target_speed_fraction is the speed slider. speed_scaling is the safety limiter, which is part of the task.
		tags := recording.Tags{Override: 100 * values[overrideIndex]}
		row, err := d.selection.BuildTaggedRow(values[jointsIndex:speedsIndex], armdev.Scale(values[positionIndex:overrideIndex], millimetres), values[userIndex:], tags)
		if err != nil {
			return err
		}
		// A busy controller skips packets, so only its timestamp says when this one was measured.
		state = NextState(state, values[runtimeIndex], values[safetyIndex], values[speedsIndex:positionIndex])
		row.State, row.Timed, row.Clock = state, true, values[timeIndex]
		emit(row)
	}
}

func (d *driver) start(packets *stream) (*recipe, error) {
	response, err := packets.request(kindProtocol, binary.BigEndian.AppendUint16(nil, protocolVersion))
	if err != nil {
		return nil, err
	} else if response[0] != 1 {
		return nil, errors.New("the controller does not speak RTDE version 2: update its software")
	}
	rate, err := d.chooseRate(packets)
	if err != nil {
		return nil, err
	}
	signals := slices.Concat(standardSignals, d.selection.Signals)
	if response, err = packets.request(kindOutputs, recipeRequest(rate, signals)); err != nil {
		return nil, err
	}
	agreed, err := parseRecipe(response, signals)
	if err != nil {
		return nil, err
	}
	if response, err = packets.request(kindStart, nil); err == nil && response[0] != 1 {
		err = fmt.Errorf("%w: the controller would not start sending", device.ErrUnavailable)
	}
	return agreed, err
}

func (d *driver) chooseRate(packets *stream) (int, error) {
	version, err := packets.request(kindController, nil)
	if err != nil {
		return 0, err
	} else if len(version) < 4 {
		return 0, device.NewMalformedError("a version of %d bytes", len(version))
	}
	const firstESeries = 5
	limit := eSeriesRate
	if binary.BigEndian.Uint32(version) < firstESeries {
		limit = cb3Rate
	}
	switch {
	case d.rate == 0:
		return limit, nil
	case d.rate > limit:
		return 0, fmt.Errorf("this controller sends at no more than rate=%d", limit)
	}
	return d.rate, nil
}

// The values of runtime_state and safety_mode that matter here.
const (
	stopping, stopped, playing, pausing, paused, resuming = 0, 1, 2, 3, 4, 5
	safetyNormal, safetyReduced                           = 1, 2
)

// NextState names what the arm is doing, from runtime_state, safety_mode and actual_qd. RTDE has no
// manual mode, so an arm that moves while its program stands is taken to be jogged, until it plays again.
func NextState(last recording.State, runtime, safety float64, speeds []float64) recording.State {
	const stillRadiansPerSecond = 0.02
	safe := safety == safetyNormal || safety == safetyReduced
	moving := slices.ContainsFunc(speeds, func(speed float64) bool { return math.Abs(speed) > stillRadiansPerSecond })
	switch {
	case !safe:
		return recording.Stopped
	case runtime == playing || runtime == resuming:
		return recording.Running
	case (runtime == stopped || runtime == paused) && (moving || last == recording.Manual):
		return recording.Manual
	case runtime == pausing || runtime == paused:
		return recording.Paused
	}
	return recording.Stopped
}
