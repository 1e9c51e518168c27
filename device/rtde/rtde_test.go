package rtde

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"net"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"gonum.org/v1/gonum/floats"

	"github.com/tellwatt/tellwatt/device"
	"github.com/tellwatt/tellwatt/device/devicetest"
	"github.com/tellwatt/tellwatt/device/fake"
	"github.com/tellwatt/tellwatt/internal/testenv"
	"github.com/tellwatt/tellwatt/recording"
)

const standardTypes = "DOUBLE,UINT32,INT32,VECTOR6D,VECTOR6D,VECTOR6D,DOUBLE"

// handshake is a controller's side of the set-up, spelled out apart from the package's own encoder.
func handshake(major byte, types string) []byte {
	return slices.Concat(
		[]byte{0, 4, 'V', 1},
		[]byte{0, 19, 'v', 0, 0, 0, major, 0, 0, 0, 15, 0, 0, 0, 0, 0, 0, 0, 0},
		[]byte{0, 9, 'M', 2, 'h', 'i', 1, 'c', 3},
		[]byte{0, byte(4 + len(types)), 'O', 1}, []byte(types),
		[]byte{0, 4, 'S', 1},
	)
}

func dataPacket(time float64, extra ...byte) []byte {
	payload, _ := binary.Append([]byte{1}, binary.BigEndian, struct {
		Time             float64
		Runtime, Safety  int32
		Q, Speeds, Poses [6]float64
		SpeedFraction    float64
	}{time, playing, safetyNormal, [6]float64{1, 2, 3, 4, 5, 6}, [6]float64{}, [6]float64{0.5, -0.25, 0.125, 3, 3, 3}, 0.75})
	return packet(kindData, append(payload, extra...))
}

func openDriver(options string) *driver {
	return testenv.Must(open(testenv.Must(device.ParseAddress("rtde://127.0.0.1?" + options)))).(*driver)
}

func replay(d *driver, controller io.Reader) (rows []device.Robot, sent []byte, err error) {
	var requests bytes.Buffer
	err = d.receiveRows(struct {
		io.Reader
		io.Writer
	}{controller, &requests}, func(reading device.Reading) { rows = append(rows, reading.(device.Robot)) })
	return rows, requests.Bytes(), err
}

func TestSplitAndSkippedPackets(t *testing.T) {
	wire := slices.Concat(handshake(5, standardTypes), dataPacket(100), dataPacket(100.002), dataPacket(100.010))
	for _, reader := range []io.Reader{bytes.NewReader(wire), iotest.OneByteReader(bytes.NewReader(wire))} {
		rows, _, err := replay(openDriver(""), reader)
		if !errors.Is(err, io.EOF) || len(rows) != 3 {
			t.Fatalf("got %d rows and %v", len(rows), err)
		}
		if last := rows[2]; last.Clock != 100.010 || last.State != recording.Running || !slices.Equal(last.Values, []float64{1, 2, 3, 4, 5, 6, 500, -250, 125, 75}) {
			t.Errorf("got %+v", last)
		}
	}
}

func TestRequestsOnlyOutputsAtTheControllersRate(t *testing.T) {
	const names = "timestamp,runtime_state,safety_mode,actual_q,actual_qd,actual_TCP_pose,target_speed_fraction"
	for major, rate := range map[byte]string{3: "\x40\x5f\x40", 5: "\x40\x7f\x40"} {
		_, sent, _ := replay(&driver{}, bytes.NewReader(handshake(major, standardTypes)))
		expected := "\x00\x05V\x00\x02" + "\x00\x03v" + "\x00" + string(rune(11+len(names))) + "O" + rate + "\x00\x00\x00\x00\x00" + names + "\x00\x03S"
		if string(sent) != expected {
			t.Errorf("version %d: sent %q", major, sent)
		}
	}
}

func TestSignals(t *testing.T) {
	for _, test := range []struct {
		signal, typeName string
		data             []byte
		expected         float64
		failure          string
	}{
		{signal: "bits.2", typeName: "UINT64", data: []byte{0, 0, 0, 0, 0, 0, 0, 5}, expected: 1},
		{signal: "bits.1", typeName: "UINT64", data: []byte{0, 0, 0, 0, 0, 0, 0, 5}, expected: 0},
		{signal: "register", typeName: "INT32", data: []byte{255, 255, 255, 254}, expected: -2},
		{signal: "modes.5", typeName: "VECTOR6INT32", data: append(make([]byte, 23), 7), expected: 7},
		{signal: "typo", typeName: "NOT_FOUND", failure: `no output called "typo"`},
		{signal: "current", typeName: "VECTOR6D", failure: "from .0 to .5"},
		{signal: "voltage.1", typeName: "DOUBLE", failure: `no part "1"`},
		{signal: "register", typeName: "INT32", data: []byte{1}, failure: "malformed response"},
	} {
		d := openDriver("channel=" + test.signal)
		rows, _, err := replay(d, bytes.NewReader(append(handshake(5, standardTypes+","+test.typeName), dataPacket(1, test.data...)...)))
		if test.failure != "" && !strings.Contains(err.Error(), test.failure) || test.failure == "" && (len(rows) != 1 || rows[0].Values[9] != test.expected) {
			t.Errorf("%s: got %+v and %v", test.signal, rows, err)
		}
	}
}

func TestRegistersCarryPartAndLine(t *testing.T) {
	wire := append(handshake(5, standardTypes+",INT32,INT32"), dataPacket(1, 0, 0, 0, 12, 0, 0, 0x12, 0x67)...)
	rows, _, err := replay(openDriver("line=output_int_register_0&part=output_int_register_1"), bytes.NewReader(wire))
	if len(rows) != 1 || rows[0].Layout.Tags(rows[0].Values) != (recording.Tags{Override: 75, Line: 12, Part: "4711"}) {
		t.Errorf("got %+v and %v", rows, err)
	}
}

func TestStates(t *testing.T) {
	var state recording.State
	for i, step := range []struct {
		runtime, safety, speed float64
		expected               recording.State
	}{
		{playing, safetyReduced, 1, recording.Running}, {pausing, safetyNormal, 0.5, recording.Paused}, {paused, safetyNormal, 0, recording.Paused},
		{paused, safetyNormal, -0.1, recording.Manual}, {paused, safetyNormal, 0, recording.Manual}, {resuming, safetyNormal, 0, recording.Running},
		{playing, 3, 0.5, recording.Stopped}, {stopping, safetyNormal, 0.5, recording.Stopped}, {stopped, safetyNormal, 0.001, recording.Stopped},
	} {
		if state = NextState(state, step.runtime, step.safety, []float64{0, step.speed}); state != step.expected {
			t.Errorf("step %d: got %v, expected %v", i, state, step.expected)
		}
	}
}

func TestNoSampleIsLostAt500Hz(t *testing.T) {
	machine := fake.NewMachine()
	machine.Layout = recording.Layout{Joints: 6, Inputs: 1, Channels: []string{"weld current"}, Override: true}
	sample := func(i int) *recording.Sample {
		return &recording.Sample{Time: float64(i) / 500, Source: recording.Arm, Values: []float64{float64(i), 2, 3, 4, 5, 6, 1, 180, 50}}
	}
	run := devicetest.Start(t, devicetest.Serve(t, "rtde", machine))
	testenv.WaitUntil(t, "rows flow", func() bool {
		machine.Feed(sample(0))
		return run.Pending() > 0
	})
	const count = 5000
	for i := range count {
		machine.Feed(sample(i + 1))
	}
	first := devicetest.WaitForReading(run, func(row device.Robot) bool { return row.Values[0] > 0 })
	if !slices.Equal(first.Layout.Names(), machine.Layout.Names()) {
		t.Errorf("the layout is %+v", first.Layout)
	}
	for i := 2; i <= count; i++ {
		row := devicetest.Next[device.Robot](run)
		if !floats.Equal(row.Values, sample(i).Values) || math.Abs(row.Clock-first.Clock-sample(i-1).Time) > 1e-9 {
			t.Fatalf("row %d is %+v", i, row)
		}
	}
}

func FuzzController(f *testing.F) {
	f.Add(append(handshake(5, standardTypes), dataPacket(1)...))
	f.Add(handshake(3, "DOUBLE,BOOL,UINT8,VECTOR3D,VECTOR6D,NOT_FOUND"))
	f.Add([]byte{0, 4, 'M', 200, 0, 0, 0})
	f.Fuzz(func(t *testing.T, wire []byte) {
		rows, _, _ := replay(&driver{}, bytes.NewReader(wire))
		for _, row := range rows {
			if len(row.Values) != 9 || floats.HasNaN(row.Values) {
				t.Errorf("got %+v", row)
			}
		}
	})
}

func BenchmarkPacket(b *testing.B) {
	wire := append(handshake(5, standardTypes), bytes.Repeat(dataPacket(1), 1000)...)
	for b.Loop() {
		if rows, _, _ := replay(&driver{}, bytes.NewReader(wire)); len(rows) != 1000 {
			b.Fatal(len(rows))
		}
	}
	b.ReportMetric(float64(b.Elapsed())/float64(b.N)/1000, "ns/packet")
}

func TestRefusedPauseIsAnError(t *testing.T) {
	dashboard, err := fake.NewMachine().TCP(t.Context(), nil, func(_ context.Context, conn net.Conn) {
		fmt.Fprint(conn, greeting+"\nCommand is not allowed in local mode\nPLAYING cell.urp\n")
		_, _ = io.Copy(io.Discard, conn) // It ends when the driver hangs up.
	})
	if err != nil {
		t.Fatal(err)
	}
	if err := (&driver{dashboard: dashboard}).Pause(t.Context()); err == nil || !strings.Contains(err.Error(), "not allowed in local mode") {
		t.Errorf("got %v", err)
	}
}
