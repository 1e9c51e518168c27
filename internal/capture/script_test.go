package capture

import (
	"context"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tellwatt/tellwatt/device"
	"github.com/tellwatt/tellwatt/device/fake"
	"github.com/tellwatt/tellwatt/internal/capture/jobs"
	"github.com/tellwatt/tellwatt/recording"
	"github.com/tellwatt/tellwatt/recording/fileio"
)

const epoch = 1.8e9

// stub is a driver whose readings the test delivers itself.
type stub struct{}

func (stub) Run(ctx context.Context, _ func(device.Reading)) error {
	<-ctx.Done()
	return ctx.Err()
}

// hostWithCopy is a host that holds one file under every name.
type hostWithCopy struct {
	stub
	text string
}

func (h hostWithCopy) FetchJob(context.Context, string) (io.ReadCloser, error) {
	return io.NopCloser(strings.NewReader(h.text)), nil
}

func stubs(sources ...recording.Source) (devices []*device.Device) {
	for _, source := range sources {
		devices = append(devices, device.New("stub", source, stub{}))
	}
	return devices
}

// captured is a run as a handler saw it.
type captured struct {
	Run
	samples []recording.Sample
	notices []string
	end     *End
}

func (c *captured) from(source recording.Source) []recording.Sample {
	return slices.DeleteFunc(slices.Clone(c.samples), func(s recording.Sample) bool { return s.Source != source })
}

func (c *captured) states() (states []recording.State) {
	for _, sample := range c.samples {
		if sample.State != recording.Unannounced {
			states = append(states, sample.State)
		}
	}
	return states
}

// collector gathers runs and checks the invariants of the stream.
type collector struct {
	t    *testing.T
	runs []*captured
	last recording.Sample
}

func (c *collector) handle(event Event) error {
	var current *captured
	if len(c.runs) > 0 && c.runs[len(c.runs)-1].end == nil {
		current = c.runs[len(c.runs)-1]
	}
	if event.Device == nil && (current == nil) != (event.Begin != nil) {
		return fmt.Errorf("%+v is out of place", event)
	}
	switch {
	case event.Begin != nil:
		if len(c.runs) > 0 && c.runs[len(c.runs)-1].Unannounced {
			c.last = recording.Sample{}
		}
		c.runs = append(c.runs, &captured{Run: *event.Begin})
	case event.Notice != nil:
		current.notices = append(current.notices, event.Notice.Message)
	case event.End != nil:
		if current.end = event.End; c.last.Source != recording.Tick || c.last.Time != event.End.Time {
			c.t.Errorf("the run ends at %.6f after %+v", event.End.Time, c.last)
		}
	case event.Sample != nil:
		if event.Sample.Time < c.last.Time {
			c.t.Errorf("%+v comes after %+v", *event.Sample, c.last)
		}
		c.last = *event.Sample
		current.samples = append(current.samples, c.last)
	}
	return nil
}

// script plays readings into a machine on a clock of its own, with no goroutine but the job's look-up.
type script struct {
	collector
	machine  *Machine
	pipeline *pipeline
	clock    deviceClock
	now      float64
}

func newScript(t *testing.T, config Config) *script {
	t.Helper()
	s := &script{t: t, now: epoch}
	config.Clock = func() float64 { return s.now }
	if config.Resume != nil {
		s.runs = []*captured{{Run: config.Resume.Run}}
	}
	var err error
	if s.machine, err = New(config); err != nil {
		t.Fatal(err)
	}
	s.pipeline = s.machine.newPipeline(t.Context(), s.handle)
	return s
}

// advance lets time pass, and then delivers readings.
func (s *script) advance(seconds float64, readings ...device.Reading) {
	s.now += seconds
	for _, reading := range readings {
		s.machine.receive(s.t.Context(), 0, &s.clock, reading)
	}
	s.pipeline.step()
	if p, ok := s.pipeline.split.(*printSplitter); ok {
		for p.starting != nil && p.starting.prepared != nil && len(p.starting.prepared) == 0 {
			time.Sleep(100 * time.Microsecond)
		}
	}
}

func (s *script) repeat(seconds int, readings ...device.Reading) {
	for range seconds {
		s.advance(1, readings...)
	}
}

// stop ends the capture, and returns its runs after checking that each reads back from a recording.
func (s *script) stop(expected ...Reason) []*captured {
	s.t.Helper()
	s.pipeline.stop()
	var reasons []Reason
	for _, run := range s.runs {
		if run.end == nil {
			reasons = append(reasons, "")
		} else {
			reasons = append(reasons, run.end.Reason)
		}
		checkRoundTrip(s.t, run)
	}
	if s.pipeline.out.err != nil || !slices.Equal(reasons, expected) {
		s.t.Fatalf("runs ended as %q, expected %q (%v)", reasons, expected, s.pipeline.out.err)
	}
	return s.runs
}

func checkRoundTrip(t *testing.T, run *captured) {
	t.Helper()
	formatSamples := func(samples []recording.Sample) (lines []string) {
		for _, sample := range samples {
			if sample.Source != recording.Tick {
				lines = append(lines, fmt.Sprint(sample))
			}
		}
		return lines
	}
	live := formatSamples(run.samples)
	if len(live) == 0 {
		return
	}
	path := filepath.Join(t.TempDir(), "run")
	if err := fileio.Write(path, recording.Run{Header: run.Header, Samples: run.samples}); err != nil {
		t.Fatal(err)
	}
	stored, err := fileio.Load(path, fileio.Options{Channels: run.Header.Layout.Channels})
	if err != nil {
		t.Fatal(err)
	}
	if got := formatSamples(stored.Samples); !slices.Equal(got, live) {
		t.Errorf("%d samples read back as %d that differ", len(live), len(got))
	}
}

// part returns a job of 1,000 moves that differ with width.
func part(name string, width int) *fake.Job {
	text := []byte("; made for a test\nM140 S60\nM190 S60\nM109 S200\nG28\nG92 E0\n")
	for move := range 1000 {
		if move%100 == 0 {
			text = fmt.Appendf(text, ";LAYER_CHANGE\nG1 Z%.1f F600\n", 0.2*float64(move/100+1))
		}
		text = fmt.Appendf(text, "G1 X%d Y%d E%d F1200\n", 50+width*(move%2), 50+move%100, move+1)
	}
	return fake.NewJob(name, append(text, "M104 S0\nM140 S0\nM84\n"...))
}

func newStore(t *testing.T, parts ...*fake.Job) *jobs.Store {
	store := jobs.Open(t.TempDir())
	for _, job := range parts {
		if _, err := store.Add(job.Name, strings.NewReader(string(job.Text))); err != nil {
			t.Fatal(err)
		}
	}
	return store
}
