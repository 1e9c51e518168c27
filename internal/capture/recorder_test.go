package capture

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/tellwatt/tellwatt/internal/testenv"
	"github.com/tellwatt/tellwatt/recording"
	"github.com/tellwatt/tellwatt/recording/fileio"
)

func TestAPrintIsOnDiskBeforeItsJobIsKnown(t *testing.T) {
	folder := t.TempDir()
	recorder, err := NewRecorder(folder)
	if err != nil {
		t.Fatal(err)
	}
	s := newScript(t, Config{Devices: stubs(recording.Meter, recording.Host), Jobs: newStore(t, cube), Starting: recorder.Starting})
	s.pipeline.out.handle = recorder.Handle
	onlyRecordingHas := func(ending string, watts int) func() bool {
		return func() bool {
			paths, _ := filepath.Glob(filepath.Join(folder, "*"))
			run, _ := fileio.Load(strings.Join(paths, ""), fileio.Options{})
			return len(paths) == 1 && strings.HasSuffix(paths[0], ending) && len((&captured{samples: run.Samples}).from(recording.Meter)) == watts
		}
	}
	s.repeat(5, warm, idleHost(200))
	testenv.WaitUntil(t, "a preheat is flushed", onlyRecordingHas("-starting", 5))
	s.repeat(150, cold, idleHost(0))
	if left, _ := filepath.Glob(filepath.Join(folder, "*")); len(left) > 0 {
		t.Errorf("a preheat with no print left %q", left)
	}
	s.advance(30)
	s.repeat(100, warm, report(200))
	s.stream(cube, 1, 100)
	testenv.WaitUntil(t, "the draft is flushed", onlyRecordingHas("-starting", 110))
	s.stream(cube, 101, 500)
	testenv.WaitUntil(t, "the recording takes its place", onlyRecordingHas("-my-cube", 150))
	if err := recorder.Close(); err != nil {
		t.Error(err)
	}
}
