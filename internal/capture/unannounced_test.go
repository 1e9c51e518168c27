package capture

import (
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tellwatt/tellwatt/device"
	"github.com/tellwatt/tellwatt/internal/testenv"
	"github.com/tellwatt/tellwatt/recording"
	"github.com/tellwatt/tellwatt/recording/fileio"
)

// playPower plays a power for some minutes. It wanders by up to swing from one ten seconds to the next.
func (s *script) playPower(minutes int, watts, swing float64, host ...device.Reading) {
	random := rand.New(rand.NewPCG(uint64(s.now), 1))
	for range minutes * 6 {
		s.repeat(10, append([]device.Reading{device.Power{Watts: watts + swing*random.Float64()}}, host...)...)
	}
}

// playWork plays a heat-up and a print on top of an idle level.
func (s *script) playWork(minutes int, idle float64, host ...device.Reading) {
	s.playPower(2, idle+270, 2, host...)
	s.playPower(minutes-2, idle+70, 10, host...)
}

func TestWorkThatTheHostDoesNotAnnounceGetsARun(t *testing.T) {
	for explanation, host := range map[string][]device.Reading{"does not answer": nil, "heaters off": {idleHost(0)}, "hot nozzle": {idleHost(200)}} {
		for _, idle := range []float64{8, 60} {
			s := printerScript(t, cube)
			s.playPower(5, idle, 1, idleHost(0))
			s.playWork(40, idle, host...)
			s.playPower(30, idle, 1, idleHost(0))
			run := s.stop(Idle)[0]
			start, end := run.Start-epoch-300, run.end.Time-epoch-2700
			if !run.Unannounced || run.Header.Job != nil || len(run.from(recording.Host)) > 0 || !strings.Contains(fmt.Sprint(run.notices), explanation) ||
				start > 0 || start < -30 || end < 0 || end > 150 {
				t.Errorf("%s, idling at %g W: %+v starts at %.0f s and ends at %.0f s, with %q", explanation, idle, run.Run, start, end, run.notices)
			}
		}
	}
}

func TestNonPrintLoadsProduceNoRun(t *testing.T) {
	off, bedOnly := idleHost(0), idleHost(0)
	bedOnly.BedTarget = 100
	for name, play := range map[string]func(*script){
		"a high, restless idle level": func(s *script) {
			s.playPower(5, 0, 0)
			s.playPower(60, 55, 6, off)
			s.playPower(5, 0, 0)
			s.playPower(60, 55, 6)
		},
		"lamps": func(s *script) {
			for _, watts := range []float64{8, 68, 8, 68, 108, 68, 8, 250} {
				s.playPower(2, watts, 1, off)
				s.playPower(int(watts)/3, watts, 1)
			}
		},
		"preheats": func(s *script) {
			for range 3 {
				s.playWork(12, 8, idleHost(215))
				s.playPower(3, 8, 1, off)
			}
		},
		"a preheat by lamplight": func(s *script) { s.playWork(10, 68, idleHost(215)); s.playPower(60, 68, 1, off) },
		"a heat soak":            func(s *script) { s.playWork(80, 8, bedOnly) },
	} {
		t.Run(name, func(t *testing.T) {
			s := printerScript(t)
			play(s)
			s.stop()
		})
	}
}

func TestConstantLoadEndsAnUnannouncedRun(t *testing.T) {
	s := printerScript(t)
	s.playWork(10, 8)
	s.playPower(60, 68, 1)
	if length := s.stop(Idle)[0].end.Time - epoch; length > 25*60 {
		t.Errorf("it lasts %.0f s", length)
	}
}

func TestAPrintAnnouncedLateKeepsItsHeatUp(t *testing.T) {
	for name, host := range map[string][]device.Reading{"host down": nil, "long preheat": {idleHost(200)}} {
		s := printerScript(t, cube)
		s.playPower(5, 8, 1, idleHost(0))
		s.playWork(20, 8, host...)
		s.print(cube, 10, 1020)
		s.playPower(20, 8, 1, at(cube, cube.Lines(), recording.Finished))
		run := s.stop(Replaced, Finished)[1]
		if start := run.Start - epoch - 300; run.Unannounced || run.Header.Job == nil || start > 0 || start < -30 {
			t.Errorf("%s: %+v starts at %.0f s", name, run.Run, start)
		}
	}
}

func TestAnUnannouncedRunIsResumed(t *testing.T) {
	resume := &Resume{Run: Run{Header: recording.Header{Kind: recording.Printer}, Unannounced: true}, Last: epoch - 60}
	s := newScript(t, Config{Devices: stubs(recording.Meter, recording.Host), Resume: resume})
	s.playPower(10, 80, 10, idleHost(0))
	s.playPower(5, 8, 1, idleHost(0))
	if got := len(s.stop(Idle)[0].from(recording.Meter)); got < 600 {
		t.Errorf("%d samples", got)
	}
}

func TestEverySharedPrintIsDetectedWithItsHostDown(t *testing.T) {
	testenv.SkipUnlessLong(t)
	paths, _ := filepath.Glob(testenv.Shared(t, "printers") + "/*/train/*")
	for _, path := range paths {
		run, err := fileio.Load(path, fileio.Options{})
		if err != nil {
			t.Fatal(err)
		}
		s := printerScript(t)
		for _, sample := range run.Samples {
			if sample.Source == recording.Meter {
				s.advance(max(epoch+sample.Time-run.Samples[0].Time-s.now, 0), device.Power{Watts: sample.Watts})
			}
		}
		s.playPower(3, 9, 0)
		if len(s.runs) != 1 || s.runs[0].Start > epoch+60 || s.runs[0].end == nil || s.runs[0].end.Time < s.now-180 {
			t.Errorf("%s: %d runs", path, len(s.runs))
		}
	}
}
