package capture_test

import (
	"context"
	"errors"
	"io"
	"math"
	"path/filepath"
	"reflect"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/tellwatt/tellwatt/detect"
	"github.com/tellwatt/tellwatt/device"
	"github.com/tellwatt/tellwatt/device/devicetest"
	"github.com/tellwatt/tellwatt/device/fake"
	_ "github.com/tellwatt/tellwatt/device/moonraker"
	_ "github.com/tellwatt/tellwatt/device/rtde"
	_ "github.com/tellwatt/tellwatt/device/shelly"
	"github.com/tellwatt/tellwatt/internal/capture"
	"github.com/tellwatt/tellwatt/internal/capture/jobs"
	"github.com/tellwatt/tellwatt/internal/testenv"
	"github.com/tellwatt/tellwatt/model"
	"github.com/tellwatt/tellwatt/recording"
	"github.com/tellwatt/tellwatt/recording/fileio"
	"github.com/tellwatt/tellwatt/sim/robotsim"
)

func train(t *testing.T, folder string) *model.File {
	var runs []recording.Run
	for _, path := range testenv.Must(filepath.Glob(filepath.Join(folder, "train", "*"))) {
		runs = append(runs, testenv.Must(fileio.Load(path, fileio.Options{})))
	}
	return testenv.Must(model.Train(t.Context(), runs, model.Settings{}))
}

// session records a machine, and keeps what a live monitor would have been given.
type session struct {
	machine *capture.Machine
	live    recording.Run
	// finish stops the capture and returns the one recording that it made.
	finish func() recording.Run
}

func record(t *testing.T, config capture.Config) *session {
	s, recorder := &session{machine: testenv.Must(capture.New(config))}, testenv.Must(capture.NewRecorder(t.TempDir()))
	ctx, cancel := context.WithCancel(t.Context())
	stopped, runs := make(chan error, 1), 0
	go func() {
		stopped <- s.machine.Run(ctx, func(event capture.Event) error {
			if event.Begin != nil {
				s.live.Header, runs = event.Begin.Header, runs+1
			} else if event.Sample != nil {
				s.live.Samples = append(s.live.Samples, *event.Sample)
			}
			return recorder.Handle(event)
		})
	}()
	s.finish = func() recording.Run {
		cancel()
		if err := errors.Join(<-stopped, recorder.Close()); err != nil || runs != 1 || s.machine.Status().Late > 0 {
			t.Fatalf("%d runs, %+v: %v", runs, s.machine.Status(), err)
		}
		return testenv.Must(fileio.Load(recorder.Path(), fileio.Options{}))
	}
	return s
}

func (s *session) connected() bool {
	return !slices.ContainsFunc(s.machine.Status().Devices, func(d capture.DeviceStatus) bool { return d.Health != capture.Up })
}

// steppedMeter lets one poll of a real driver through for each step of a sped-up clock.
type steppedMeter struct {
	inner    *device.Device
	expected chan float64
	done     chan struct{}
}

func (m steppedMeter) Run(ctx context.Context, emit func(device.Reading)) error {
	expected := math.NaN()
	return m.inner.Run(ctx, func(reading device.Reading) {
		select {
		case expected = <-m.expected:
		default:
		}
		if power, _ := reading.(device.Power); math.Abs(power.Watts-expected) < 0.051 {
			emit(power)
			expected = math.NaN()
			m.done <- struct{}{}
		} else {
			emit(device.Alive{})
		}
	})
}

// playPrint shows a recording through the fake Moonraker and Shelly, one sample at a time.
func playPrint(t *testing.T, original recording.Run) (live, recorded recording.Run) {
	printer, store := fake.NewMachine(), jobs.Open(t.TempDir())
	printer.Job = fake.NewJob("part.gcode", testenv.Must(io.ReadAll(original.Job.Text())))
	testenv.Must(store.Add("part.gcode", original.Job.Text()))
	meter := steppedMeter{devicetest.Open(t, devicetest.Serve(t, "shelly", printer)+"?every=1ms&timeout=1m"), make(chan float64, 1), make(chan struct{})}
	host := devicetest.Open(t, devicetest.Serve(t, "moonraker", printer)+"?timeout=1m")
	var now atomic.Uint64
	now.Store(math.Float64bits(original.Samples[0].Time))
	s := record(t, capture.Config{
		Devices: []*device.Device{host, device.New("shelly", recording.Meter, meter)}, Jobs: store,
		Clock: func() float64 { return math.Float64frombits(now.Load()) },
	})
	testenv.WaitUntil(t, "the devices answer", s.connected)
	for sample, err := range fake.Announced(original.All()) {
		testenv.Check(t, err)
		now.Store(math.Float64bits(sample.Time))
		printer.Feed(sample)
		if sample.Source == recording.Meter {
			meter.expected <- sample.Watts
			<-meter.done
			continue
		}
		expected := printer.Now()
		testenv.WaitUntil(t, "the host's report arrives", func() bool {
			got, _ := s.machine.Status().Devices[0].Latest.(device.Printer)
			return got.State == expected.State && got.Offset == int64(printer.Job.Offset(expected.Report.Line)) &&
				[4]float64{got.Nozzle, got.NozzleTarget, got.Bed, got.BedTarget} == [4]float64{expected.Report.Nozzle, expected.Report.NozzleTarget, expected.Report.Bed, expected.Report.BedTarget}
		})
	}
	recorded = s.finish()
	return s.live, recorded
}

// checkSameVerdict checks that a recording made live is judged as the original was, and as it was while live.
func checkSameVerdict(t *testing.T, trained *model.File, original, live, recorded recording.Run) {
	expected, got := testenv.Must(detect.CheckRun(trained, original)), testenv.Must(detect.CheckRun(trained, recorded))
	t.Logf("%s, coverage %.3f and %d alerts; from the files %s, %.3f and %d", got.Verdict, got.Coverage, len(got.Alerts), expected.Verdict, expected.Coverage, len(expected.Alerts))
	if got.Verdict != expected.Verdict || len(expected.Alerts) > 0 && got.Alerts[0].Cause != expected.Alerts[0].Cause {
		t.Errorf("recorded: %+v\nfiles: %+v", got, expected)
	}
	if whileLive := testenv.Must(detect.CheckRun(trained, live)); !reflect.DeepEqual(whileLive, got) {
		t.Errorf("live: %+v\nrecorded: %+v", whileLive, got)
	}
}

func TestAPrintThroughMoonrakerAndShellyGetsItsFilesVerdict(t *testing.T) {
	testenv.SkipUnlessLong(t)
	folder := testenv.Shared(t, "printers", "polled")
	trained := train(t, folder)
	// A clean print with a gap in the meter's readings, and one with the bed 2 °C too cold.
	for _, name := range []string{"012", "089"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			original := testenv.Must(fileio.Load(filepath.Join(folder, "test", name), fileio.Options{}))
			live, recorded := playPrint(t, original)
			if recorded.Job.SHA256() != original.Job.SHA256() || recorded.HostJob == nil {
				t.Error("the recording lacks its job or the host's copy")
			}
			checkSameVerdict(t, trained, original, live, recorded)
		})
	}
}

// playRobot shows a run through the fake RTDE server, and checks that every sample arrives as it was.
func playRobot(t *testing.T, original recording.Run, speed float64) (live, recorded recording.Run) {
	robot := fake.NewMachine()
	robot.Layout = original.Layout
	feed := &countedDriver{inner: devicetest.Open(t, devicetest.Serve(t, "rtde", robot)+"&timeout=1m")}
	s := record(t, capture.Config{Devices: []*device.Device{device.New("rtde", recording.Arm, feed)}, Always: true})
	player := fake.NewPlayer(robot, speed)
	testenv.WaitUntil(t, "the robot answers", func() bool {
		return player.RepeatSamples(t.Context(), 0.1, original.Samples[0]) == nil && s.connected()
	})
	// The fake skips samples if it gets far ahead, which a busy computer must not cause.
	paced := func(yield func(*recording.Sample, error) bool) {
		for i := 0; i < len(original.Samples) && yield(&original.Samples[i], nil); i++ {
			testenv.WaitUntil(t, "the driver keeps up", func() bool { return i-int(feed.rows.Load()) < 4000 })
		}
	}
	if err := player.Play(t.Context(), paced); err != nil {
		t.Fatal(err)
	}
	testenv.WaitUntil(t, "every sample arrives", func() bool {
		last, _ := s.machine.Status().Devices[0].Latest.(device.Robot)
		return last.Clock == robot.Now().Uptime
	})
	recorded = s.finish()
	rows := slices.DeleteFunc(slices.Clone(recorded.Samples), func(sample recording.Sample) bool { return sample.Values == nil })
	rows = rows[max(0, len(rows)-len(original.Samples)):]
	near := func(a, b float64) bool { return math.Abs(a-b) < 1e-6 }
	if !slices.EqualFunc(rows, original.Samples, func(got, expected recording.Sample) bool {
		// RTDE always reports the speed slider, which follows the original values as the override tag.
		return slices.EqualFunc(got.Values, slices.Concat(expected.Values, []float64{100}), near) && math.Abs(got.Time-rows[0].Time-(expected.Time-original.Samples[0].Time)) < 0.005
	}) {
		t.Errorf("%d samples were recorded as %d that differ", len(original.Samples), len(rows))
	}
	return s.live, recorded
}

type countedDriver struct {
	inner *device.Device
	rows  atomic.Int64
}

func (d *countedDriver) Run(ctx context.Context, emit func(device.Reading)) error {
	return d.inner.Run(ctx, func(reading device.Reading) {
		emit(reading)
		if _, isRow := reading.(device.Robot); isRow {
			d.rows.Add(1)
		}
	})
}

func TestARobotAt500HzThroughRTDELosesNoSample(t *testing.T) {
	testenv.SkipUnlessLong(t)
	t.Parallel()
	worked := testenv.Must(robotsim.Record(robotsim.Script{Feed: robotsim.Both, Rate: 500, CleanCycles: 1}))
	worked.Samples = worked.Samples[:2000]
	playRobot(t, worked.Run, 1)
}

func TestARealRobotThroughRTDEGetsItsFilesVerdict(t *testing.T) {
	testenv.SkipUnlessLong(t)
	folder := testenv.Shared(t, "robots", "cell")
	trained := train(t, folder)
	for _, name := range []string{"201012-case1.csv.gz", "201027-case2.csv.gz"} {
		original := testenv.Must(fileio.Load(filepath.Join(folder, "test", name), fileio.Options{}))
		live, recorded := playRobot(t, original, 1e6)
		checkSameVerdict(t, trained, original, live, recorded)
	}
}
