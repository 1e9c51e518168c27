package rtde

import (
	"bufio"
	"context"
	"encoding/binary"
	"fmt"
	"math"
	"net"
	"strconv"
	"strings"

	"github.com/tellwatt/tellwatt/device/fake"
	"github.com/tellwatt/tellwatt/recording"
)

func init() { fake.Register(fake.Device{Name: "rtde", Serve: serveFake}) }

const fakeRegister = "output_double_register_"

// fakeController is an e-Series controller. It sends every sample, whatever rate is asked for.
type fakeController struct{ *fake.Machine }

func serveFake(ctx context.Context, machine *fake.Machine) (string, error) {
	controller := fakeController{machine}
	hostPort, err := machine.TCP(ctx, nil, controller.serveData)
	if err != nil {
		return "", err
	}
	dashboard, err := machine.TCP(ctx, nil, controller.serveDashboard)
	_, port, _ := strings.Cut(dashboard, ":")
	return "rtde://" + hostPort + "?dashboard=" + port + "&" + machine.PoseOption() + machine.SignalOptions(fakeRegister+"%d"), err
}

func (c fakeController) serveData(ctx context.Context, conn net.Conn) {
	const recipeID, accepted = 1, 1
	send := func(kind byte, payload ...byte) {
		_, _ = conn.Write(c.Corrupt(packet(kind, payload))) // The next read fails too.
	}
	var names []string
	for packets := newStream(conn); ; {
		kind, request, err := packets.next()
		switch {
		case err != nil:
			return
		case kind == kindProtocol:
			send(kind, accepted)
		case kind == kindController:
			send(kind, 0, 0, 0, 5, 0, 0, 0, 15, 0, 0, 0, 0, 0, 0, 0, 0)
		case kind == kindOutputs && len(request) > 8:
			names = strings.Split(string(request[8:]), ",")
			types, _ := c.encode(names, c.Now())
			send(kind, append([]byte{recipeID}, types...)...)
		case kind == kindStart:
			samples := c.Watch(ctx, recording.Arm)
			send(kind, accepted)
			go func(names []string) {
				for now := range samples {
					_, data := c.encode(names, now)
					send(kindData, append([]byte{recipeID}, data...)...)
				}
			}(names)
		}
	}
}

func (c fakeController) encode(names []string, now fake.Snapshot) (types string, data []byte) {
	for _, name := range names {
		typeName, values := c.output(name, now)
		types += "," + typeName
		for _, value := range values {
			if valueTypes[typeName].float {
				data = binary.BigEndian.AppendUint64(data, math.Float64bits(value))
			} else {
				data = binary.BigEndian.AppendUint32(data, uint32(value))
			}
		}
	}
	return strings.TrimPrefix(types, ","), data
}

var fakeRuntimeStates = map[recording.State]float64{
	recording.Unannounced: playing, recording.Running: playing, recording.Paused: paused,
	recording.Stopped: stopped, recording.Finished: stopped, recording.Manual: stopped,
}

func (c fakeController) output(name string, now fake.Snapshot) (typeName string, values []float64) {
	arm := c.Arm(now)
	switch name {
	case "timestamp":
		return "DOUBLE", []float64{now.Uptime}
	case "target_speed_fraction":
		return "DOUBLE", []float64{arm.Tags.Override / 100}
	case "runtime_state":
		return "UINT32", []float64{fakeRuntimeStates[now.State]}
	case "safety_mode":
		return "INT32", []float64{safetyNormal}
	case "actual_q":
		return "VECTOR6D", arm.Joints[:]
	case "actual_qd":
		// Speeds are not modelled, except that a jogged arm moves.
		if now.State == recording.Manual {
			return "VECTOR6D", []float64{0.1, 0, 0, 0, 0, 0}
		}
		return "VECTOR6D", make([]float64, 6)
	case "actual_TCP_pose":
		return "VECTOR6D", []float64{arm.Position[0] / 1000, arm.Position[1] / 1000, arm.Position[2] / 1000, 0, 0, 0}
	}
	if index, err := strconv.ParseUint(strings.TrimPrefix(name, fakeRegister), 10, 8); err == nil && int(index) < len(arm.Signals) {
		return "DOUBLE", arm.Signals[index : index+1]
	}
	return "NOT_FOUND", nil
}

func (c fakeController) serveDashboard(_ context.Context, conn net.Conn) {
	fmt.Fprintln(conn, greeting)
	for lines := bufio.NewScanner(conn); lines.Scan(); {
		isPlaying := fakeRuntimeStates[c.Now().State] == playing
		switch command := lines.Text(); {
		case command == "pause" && isPlaying:
			c.Pause()
			fmt.Fprintln(conn, "Pausing program")
		case command == "programState" && isPlaying:
			fmt.Fprintln(conn, "PLAYING cell.urp")
		case command == "programState":
			fmt.Fprintln(conn, "PAUSED cell.urp")
		default:
			fmt.Fprintln(conn, "Failed to execute: "+command)
		}
	}
}
