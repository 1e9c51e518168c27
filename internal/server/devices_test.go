package server_test

import (
	"bytes"
	"io"
	"io/fs"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tellwatt/tellwatt/detect"
	"github.com/tellwatt/tellwatt/device/fake"
	"github.com/tellwatt/tellwatt/internal/bus"
	"github.com/tellwatt/tellwatt/internal/capture/doctor"
	"github.com/tellwatt/tellwatt/internal/collector"
	"github.com/tellwatt/tellwatt/internal/domain"
	"github.com/tellwatt/tellwatt/internal/hub/alerts"
	"github.com/tellwatt/tellwatt/internal/hub/machines"
	"github.com/tellwatt/tellwatt/internal/hub/runs"
	st "github.com/tellwatt/tellwatt/internal/server/servertest"
	"github.com/tellwatt/tellwatt/internal/store"
	"github.com/tellwatt/tellwatt/internal/store/datadir"
	"github.com/tellwatt/tellwatt/internal/syncutil"
	"github.com/tellwatt/tellwatt/internal/testenv"
	"github.com/tellwatt/tellwatt/recording"
	"github.com/tellwatt/tellwatt/recording/fileio"
)

// fakePrinter is a printer behind a fake Shelly and a fake Moonraker, which stays in its heat-up.
type fakePrinter struct {
	meter, host       *fake.Machine
	urls              []string
	printing, warming atomic.Bool
}

func serveFake(t testing.TB, name string, machine *fake.Machine) string {
	served, _ := fake.Named(name)
	url, err := served.Serve(t.Context(), machine)
	testenv.Check(t, err)
	return url
}

// newFakePrinter gives the host a copy of the trusted job that is altered or not.
func newFakePrinter(t testing.TB, trusted recording.Run, altered bool) *fakePrinter {
	text, err := io.ReadAll(trusted.Job.Text())
	testenv.Check(t, err)
	if altered {
		text = bytes.Replace(text, []byte("M140 S60"), []byte("M140 S90"), 1)
	}
	b := &fakePrinter{meter: fake.NewMachine(), host: fake.NewMachine()}
	b.host.Job = fake.NewJob("part.gcode", text)
	b.urls = []string{serveFake(t, "shelly", b.meter), serveFake(t, "moonraker", b.host)}
	var feeding sync.WaitGroup
	t.Cleanup(feeding.Wait)
	feeding.Go(func() {
		for tick := 0; syncutil.Sleep(t.Context(), 250*time.Millisecond); tick++ {
			now := float64(time.Now().UnixMilli()) / 1e3
			b.meter.Feed(&recording.Sample{Time: now, Source: recording.Meter, Watts: 12 + float64(tick%7)/10})
			report := recording.Report{Nozzle: 22 + float64(tick%5)/10, Bed: 22}
			if b.warming.Load() {
				report.BedTarget = 60
			}
			if b.printing.Load() {
				report.Line = 2
			}
			b.host.Feed(&recording.Sample{Time: now, Source: recording.Host, Report: report})
		}
	})
	return b
}

func (b *fakePrinter) announce(state recording.State) {
	b.printing.Store(state == recording.Running)
	b.host.Feed(&recording.Sample{Source: recording.Host, State: state, Report: recording.EmptyReport()})
}

// nextPrint ends the print by starting another, which is quicker than waiting out its tail.
func (b *fakePrinter) nextPrint(c st.Client, id string) {
	b.announce(recording.Stopped)
	testenv.WaitUntil(c.T, "the cancel to be recorded", func() bool {
		status, _, _ := c.Try("GET /runs/"+id+"/recording", nil)
		if status != http.StatusOK {
			return false
		}
		rows, _ := fs.ReadFile(c.Download(id).Files(), "printer.csv")
		return bytes.Contains(rows, []byte("stopped"))
	})
	b.announce(recording.Running)
	testenv.WaitUntil(c.T, "the run to be sealed", func() bool { return st.Call[runs.Run](c, "GET /runs/"+id, nil).Sealed })
}

func TestDeviceAlertPausesOnceAcrossRestart(t *testing.T) {
	testenv.SkipUnlessLong(t)
	t.Parallel()
	s := st.Start(t, st.Config(t))
	hook := addHook(s.Client, "phone")
	trusted := st.Print(t, 1, clean)
	uploadJob(s.Client, trusted)
	b := newFakePrinter(t, trusted, true)
	s.AddArmed(store.MachineSpec{ID: "ender", Devices: b.urls, Pause: true})
	testenv.WaitUntil(t, "readings while idle", func() bool { m, _ := s.Hub.Machines.Get("ender"); return len(m.Values) >= 3 })
	if report := st.Call[doctor.Report](s.Client, "POST /machines/ender/doctor?seconds=0.5", nil); len(report.Devices) != 2 {
		t.Errorf("the doctor: %+v", report)
	}

	b.announce(recording.Running)
	alert := st.Call[alerts.Alert](s.Client, "GET /alerts/"+waitForState(s.Client, "ender", machines.Alarm).Alarm.Alert, nil)
	if alert.Cause != detect.Job {
		t.Fatalf("the alert: %+v", alert.Alert)
	}
	testenv.WaitUntil(t, "the pause", func() bool { return b.host.Pauses() > 0 })
	waitForEmptyOutbox(s.Client)
	b.announce(recording.Running)
	s = s.Restart()
	s.Do("PUT /machines/ender", st.JSON(store.MachineSpec{Name: "Ender", Devices: waitForState(s.Client, "ender", machines.Alarm).Devices, Kind: recording.Printer}))
	b.nextPrint(s.Client, alert.Run)

	s.AssertMatchesCheck(alert.Run)
	waitForEmptyOutbox(s.Client)
	notified := slices.DeleteFunc(hook.Of(domain.MessageAlert), func(m st.Received) bool { return m.Run != alert.Run })
	if runs, _ := s.Hub.Runs.List(store.RunFilter{}); b.host.Pauses() != 1 || len(notified) != 1 || runs.Total > 2 {
		t.Errorf("%d pauses, %d messages and %d runs", b.host.Pauses(), len(notified), runs.Total)
	}
}

func TestHeatUpSurvivesStopAndKill(t *testing.T) {
	testenv.SkipUnlessLong(t)
	t.Parallel()
	c, trusted := st.Config(t), st.Print(t, 1, clean)
	s, b := st.Start(t, c), newFakePrinter(t, trusted, false)
	b.warming.Store(true)
	uploadJob(s.Client, trusted)
	s.AddArmed(store.MachineSpec{ID: "ender", Devices: b.urls})
	waitForHeatUp := func(after float64) {
		testenv.WaitUntil(t, "the heat-up to be on the disk", func() bool {
			kept, _ := os.ReadFile(datadir.Directory(c.Data).Path(datadir.Spool, "heat-ups", "ender"))
			for sample := range bus.Samples(kept).ValidPrefix().All {
				if sample.Time > after && sample.Report.BedTarget == 60 {
					return true
				}
			}
			return false
		})
	}
	waitForHeatUp(0)
	testenv.Check(t, s.Close())
	stopped := unixNow()
	victim := startProcess(t, "--data", c.Data, "--jobs", c.Jobs)
	waitForHeatUp(stopped)
	victim.kill()

	s = s.Restart()
	b.announce(recording.Running)
	var id string
	testenv.WaitUntil(t, "the run", func() bool { m, _ := s.Hub.Machines.Get("ender"); id = m.Run; return id != "" })
	b.nextPrint(s.Client, id)
	if recorded := s.AssertMatchesCheck(id); recorded.Job == nil || recorded.Samples[0].Time > stopped {
		t.Errorf("the run begins %.1f s after the first stop, with the job %v", recorded.Samples[0].Time-stopped, recorded.Job != nil)
	}
}

// The robot's own clock runs ahead of the real one, which its driver allows.
func TestRobotsPauseIsConfirmedOnlyOnceItStandsStill(t *testing.T) {
	testenv.SkipUnlessLong(t)
	t.Parallel()
	s := st.Start(t, st.Config(t))
	hook, run, robot := addHook(s.Client, "phone"), st.Cycles(t, 2, 3, 200), fake.NewMachine()
	robot.Layout = run.Layout
	s.AddArmed(store.MachineSpec{ID: "arm", Devices: []string{serveFake(t, "rtde", robot)}, Pause: true})
	var moving, turning atomic.Bool
	var feeding sync.WaitGroup
	t.Cleanup(feeding.Wait)
	moving.Store(true)
	feeding.Go(func() {
		for at, now := 0, run.Samples[0].Time; syncutil.Sleep(t.Context(), 5*time.Millisecond); now += 0.1 {
			sample := run.Samples[at%len(run.Samples)]
			if sample.Time = now; moving.Load() {
				at++
			}
			// Looks a second apart could each find it at the same stop of its cycle.
			if sample.Values = slices.Clone(sample.Values); turning.Load() && sample.Values != nil {
				sample.Values[0] += float64(at) / 1000
			}
			robot.Feed(&sample)
		}
	})
	id := waitForState(s.Client, "arm", machines.Alarm).Alarm.Alert
	pause := func() store.PauseState { alert, _ := s.Hub.Alerts.Get(id); return alert.Pause }
	testenv.WaitUntil(t, "the robot's report", func() bool { return pause() == store.PauseStopping })
	turning.Store(true)
	if time.Sleep(5 * time.Second); pause() != store.PauseStopping {
		t.Fatalf("while the robot still moves, its pause is %s", pause())
	}
	moving.Store(false)
	testenv.WaitUntil(t, "the confirmation", func() bool { return len(hook.Of(domain.MessageNotice)) > 0 })
	if pause() != store.PauseConfirmed || robot.Pauses() != 1 {
		t.Errorf("after %d pauses it is %s", robot.Pauses(), pause())
	}
}

func TestBlindnessAndRecoveryAreEachAnnouncedOnce(t *testing.T) {
	testenv.SkipUnlessLong(t)
	t.Parallel()
	c := st.Config(t)
	c.BlindAfter = 3 * time.Second
	s := st.Start(t, c)
	hook := addHook(s.Client, "phone")
	b := newFakePrinter(t, st.Print(t, 1, clean), false)
	b.meter.SetFault(fake.Refuse)
	s.AddArmed(store.MachineSpec{ID: "ender", Devices: b.urls})
	testenv.WaitUntil(t, "the announcement", func() bool { return len(hook.Of(domain.MessageBlind)) > 0 })
	waitForEmptyOutbox(s.Client)
	shown := s.Do("GET /machines", nil)
	if !strings.Contains(hook.Of(domain.MessageBlind)[0].Text, "meter") || bytes.Contains(shown, []byte(fake.Password)) {
		t.Errorf("it sent %q and showed %s", hook.Of(domain.MessageBlind)[0].Text, shown)
	}

	s = s.Restart()
	waitForState(s.Client, "ender", machines.Blind)
	b.meter.SetFault(fake.Healthy)
	testenv.WaitUntil(t, "the recovery", func() bool { return len(hook.Of(domain.MessageRecovered)) > 0 })
	if blind, recovered := hook.Of(domain.MessageBlind), hook.Of(domain.MessageRecovered); len(blind) != 1 || len(recovered) != 1 {
		t.Errorf("%+v and %+v", blind, recovered)
	}
}

// It is not parallel, because it replaces the collectors' clock.
func TestRestartWithWrongClockKeepsOneRunAndRaisesNoAlert(t *testing.T) {
	testenv.SkipUnlessLong(t)
	original, offset := collector.ClockOf, new(atomic.Int64)
	t.Cleanup(func() { collector.ClockOf = original })
	collector.ClockOf = func(string) func() float64 {
		seconds := float64(offset.Load())
		return func() float64 { return unixNow() + seconds }
	}
	s, trusted := st.Start(t, st.Config(t)), st.Print(t, 1, clean)
	uploadJob(s.Client, trusted)
	printer := newFakePrinter(t, trusted, false)
	s.AddArmed(store.MachineSpec{ID: "ender", Devices: printer.urls})
	printer.announce(recording.Running)
	var id string
	testenv.WaitUntil(t, "the run", func() bool { m, _ := s.Hub.Machines.Get("ender"); id = m.Run; return id != "" })
	var lastTime float64
	waitForSampleAfter := func(seconds float64) {
		testenv.WaitUntil(t, "a later sample in the same run", func() bool {
			time.Sleep(100 * time.Millisecond)
			if status, _, _ := s.Try("GET /runs/"+id+"/recording", nil); status != http.StatusOK {
				return false
			}
			stored, _ := fileio.Load(string(s.Download(id)), fileio.Options{})
			for _, sample := range stored.Samples {
				if sample.Source == recording.Host {
					lastTime = sample.Time
				}
			}
			return lastTime > seconds
		})
	}
	waitForSampleAfter(0)
	for _, seconds := range []int64{3600, -60} {
		offset.Store(seconds)
		s = s.Restart()
		waitForSampleAfter(lastTime + 60)
	}
	if runs := testenv.Must(s.Hub.Runs.List(store.RunFilter{})); runs.Total != 1 || runs.Items[0].Alerts > 0 || !runs.Items[0].Ended.IsZero() {
		t.Errorf("the runs are %+v", runs.Items)
	}
}
