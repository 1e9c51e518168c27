package all_test

import (
	"bytes"
	"context"
	"errors"
	"flag"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tellwatt/tellwatt/device"
	_ "github.com/tellwatt/tellwatt/device/all"
	"github.com/tellwatt/tellwatt/device/fake"
	"github.com/tellwatt/tellwatt/internal/testenv"
	"github.com/tellwatt/tellwatt/recording"
)

// TestDriverContract holds every driver, against each of its fakes, to the same contract.
func TestDriverContract(t *testing.T) {
	hasFake := map[string]bool{}
	for _, spec := range fake.Devices() {
		t.Run(spec.Name, func(t *testing.T) {
			hasFake[newFixture(t, spec).device.Scheme().Name] = true
			t.Parallel()
			for name, contractTest := range contractTests {
				t.Run(name, func(t *testing.T) { contractTest(t, newFixture(t, spec)) })
			}
		})
	}
	if flag.Lookup("test.run").Value.String() == "" {
		for _, scheme := range device.Schemes() {
			// Standard input has no far side to fake.
			if !hasFake[scheme.Name] && scheme.Name != "stdin" {
				t.Errorf("%s has no fake", scheme.Name)
			}
		}
	}
}

var contractTests = map[string]func(*testing.T, *fixture){
	"follows the machine and stops when told": func(t *testing.T, r *fixture) {
		run := r.start(t, r.device)
		r.waitForLevel(t, run, 1)
		r.waitForLevel(t, run, 2)
		run.cancel()
		if err := run.waitForEnd(t); !errors.Is(err, context.Canceled) {
			t.Errorf("ended with %v", err)
		}
	},
	"reports the claims of its protocol": func(t *testing.T, r *fixture) {
		expected, hasClaims := map[string]string{
			"moonraker": "&{0.5 0.25 0.4 1.25 0.5 0.1 10 [CUBE]}", "marlin": "&{0.5039 0.252 NaN NaN NaN NaN NaN []}",
			"prusalink": "&{NaN NaN NaN 1.25 0.5 NaN NaN []}", "bambu": "&{NaN NaN 0.4 1.25 NaN NaN NaN []}",
		}[r.spec.Name]
		if !hasClaims {
			t.Skip("its protocol has none")
		}
		run := r.start(t, r.device)
		r.waitForLevel(t, run, 1)
		got := run.view().printer
		if fmt.Sprint(got.Claims) != expected || (got.Config != nil) != (r.spec.Name == "moonraker" || r.spec.Name == "marlin") {
			t.Errorf("got %v with the configuration %+v", got.Claims, got.Config)
		}
	},
	"hang":     newFaultTest(fake.Hang, device.ErrReadTimeout),
	"drop":     newFaultTest(fake.Drop, nil),
	"nonsense": newFaultTest(fake.Malformed, device.ErrMalformedResponse),
	"refuse":   newFaultTest(fake.Refuse, device.ErrUnauthorized),
	"reboot": func(t *testing.T, r *fixture) {
		run := r.start(t, r.device)
		r.waitForLevel(t, run, 1)
		r.machine.Reboot()
		r.waitForLevel(t, run, 2)
	},
	"unknown option": func(t *testing.T, r *fixture) {
		_, err := device.Open(withOption(r.url, "frobnicate=1"))
		if err == nil || !strings.Contains(err.Error(), "frobnicate") || strings.Contains(err.Error(), fake.Password) {
			t.Errorf("got %v", err)
		}
	},
	"pause twice": func(t *testing.T, r *fixture) {
		if !r.device.CanPause() {
			t.Skip("it cannot pause")
		}
		r.waitForLevel(t, r.start(t, r.device), 1)
		for range 2 {
			if err := r.device.Pause(t.Context()); err != nil {
				t.Fatal(err)
			}
			testenv.WaitUntil(t, "the machine is paused", func() bool { return r.machine.Now().State == recording.Paused })
		}
	},
	"fetch the job": func(t *testing.T, r *fixture) {
		var fetched bytes.Buffer
		err := r.device.FetchJob(t.Context(), r.waitForLevel(t, r.start(t, r.device), 1).file, &fetched)
		if errors.Is(err, errors.ErrUnsupported) {
			t.Skip("it cannot fetch")
		}
		if err != nil || !bytes.Equal(fetched.Bytes(), r.machine.Job.Text) {
			t.Errorf("fetched %d bytes of %d: %v", fetched.Len(), len(r.machine.Job.Text), err)
		}
	},
}

// newFaultTest checks that a fault ends Run with a clear error, that no reading is emitted while it
// lasts, and that the same device works again afterwards. If expected is nil, it accepts any error.
func newFaultTest(fault fake.Fault, expected error) func(*testing.T, *fixture) {
	return func(t *testing.T, r *fixture) {
		testenv.SkipUnlessLong(t)
		if fault == fake.Refuse && !r.spec.Password {
			t.Skip("it has no password")
		}
		run := r.start(t, r.device)
		r.waitForLevel(t, run, 1)
		if r.device.Scheme().Timeout == device.NoTimeout {
			// Such a driver keeps running through a fault.
			r.machine.SetFault(fault)
			r.waitForFeeds(t, 20)
			r.machine.SetFault(fake.Healthy)
			r.waitForLevel(t, run, 2)
			return
		}
		r.machine.SetFault(fault)
		if fault == fake.Hang || fault == fake.Drop {
			run.cancel()
			_ = run.waitForEnd(t)
			shortTimeoutDevice, err := device.Open(withOption(r.url, "timeout=300ms"))
			if err != nil {
				t.Fatal(err)
			}
			run = r.start(t, shortTimeoutDevice)
		}
		err := run.waitForEnd(t)
		// The first error may be the connection that the fault cut.
		for attempt := 0; attempt == 0 || attempt < 3 && expected != nil && !errors.Is(err, expected); attempt++ {
			run = r.start(t, run.device)
			if err = run.waitForEnd(t); run.view().readings > 0 {
				t.Errorf("a faulty device gave %+v", run.view())
			}
		}
		if expected != nil && !errors.Is(err, expected) || strings.Contains(err.Error(), fake.Password) || !strings.Contains(err.Error(), "://") {
			t.Errorf("got %q, expected %v", err, expected)
		}
		r.machine.SetFault(fake.Healthy)
		r.waitForLevel(t, r.start(t, r.device), 2)
	}
}

func withOption(url, option string) string {
	if strings.Contains(url, "?") {
		return url + "&" + option
	}
	return url + "?" + option
}

const waitTimeout = 30 * time.Second

// buildSamples returns what the machine does at a level, which is 1 or 2.
func buildSamples(level int, now float64) []recording.Sample {
	l := float64(level)
	return []recording.Sample{
		{Time: now, Source: recording.Meter, Watts: 3500 * l},
		{Time: now, Source: recording.Host, Report: recording.Report{
			Line: 40 * level, Nozzle: 200 + l, NozzleTarget: 210 + l, Bed: 50 + l, BedTarget: 60 + l,
			Claims: &recording.Claims{NozzleDuty: 0.5, BedDuty: 0.25, Fan: 0.4, SpeedFactor: 1.25, FlowFactor: 0.5, ZOffset: 0.1, Filament: 10, Excluded: []string{"CUBE"}},
		}},
		{Time: now, Source: recording.Arm, Values: []float64{0.1 * l, -0.2, 0.3, -0.4, 0.5, -0.6 * l, 100 * l, -200, 300}},
	}
}

// newContractJob has 100 lines of equal length, and a layer every ten.
func newContractJob() *fake.Job {
	var text []byte
	for line := 1; line <= 100; line++ {
		if line%10 == 1 {
			text = append(text, ";LAYER_CHANGE\n"...)
		} else {
			text = fmt.Appendf(text, "G1 X%03d F1200\n", line)
		}
	}
	return fake.NewJob("my part #1.gcode", text)
}

// matchesLevel reports whether what the driver has emitted amounts to the machine at a level.
func (r *fixture) matchesLevel(v view, level int) bool {
	near := func(got, expected float64) bool { return math.Abs(got-expected) <= max(r.spec.Tolerance, 1e-6) }
	samples := buildSamples(level, 0)
	switch r.device.Source() {
	case recording.Meter:
		return near(v.watts, samples[0].Watts)
	case recording.Host:
		p, expected, job := v.printer, samples[1].Report, r.machine.Job
		return near(p.Nozzle, expected.Nozzle) && near(p.NozzleTarget, expected.NozzleTarget) && near(p.Bed, expected.Bed) && near(p.BedTarget, expected.BedTarget) &&
			(strings.Contains(p.Command, job.Command(expected.Line)) || p.State == recording.Running &&
				(p.Offset == int64(job.Offset(expected.Line)) || near(p.Percent, job.Percent(expected.Line)) || p.Layer == job.Layer(expected.Line)))
	}
	if v.robot.Values == nil {
		return false
	}
	joints, position, _, _ := v.robot.Layout.Split(v.robot.Values)
	return slices.EqualFunc(joints, samples[2].Values[:6], near) && (len(position) == 0 || slices.EqualFunc(position, samples[2].Values[6:], near))
}
