package fileio_test

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tellwatt/tellwatt/internal/testenv"
	"github.com/tellwatt/tellwatt/recording"
	"github.com/tellwatt/tellwatt/recording/fileio"
)

func writeRobotRun(t *testing.T, layout recording.Layout, count int, interval float64, fill func(index int, values []float64)) string {
	t.Helper()
	run := recording.Run{Kind: recording.Robot, Layout: layout}
	for i := range count {
		run.Samples = append(run.Samples, recording.Sample{Time: float64(i) * interval, Source: recording.Arm, Values: make([]float64, layout.Width())})
		fill(i, run.Samples[i].Values)
	}
	run.Samples[0].State = recording.Running
	path := filepath.Join(t.TempDir(), "robot.csv")
	testenv.Check(t, fileio.Write(path, run))
	return path
}

func TestLoadKeepsBoundedExcerpt(t *testing.T) {
	const maxSamples = 600
	for _, c := range []struct {
		count, gapCount int
		interval        float64
	}{{500, 0, 0.002}, {4000, 0, 0.002}, {4000, 4, 1}, {20_000, 3, 0.002}} {
		path := writeRobotRun(t, recording.Layout{Joints: 1}, c.count, c.interval, func(index int, values []float64) { values[0] = float64(index) * c.interval })
		samples, gapCount := testenv.Must(fileio.Load(path, fileio.Options{MaxRobotSamples: maxSamples})).Samples, 0
		for i, sample := range samples[1:] {
			if sample.Time-samples[i].Time > max(1.5*c.interval, 0.02) {
				gapCount++
			}
			if sample.Values[0] != sample.Time {
				t.Fatalf("%+v: sample %d is %+v", c, i+1, sample)
			}
		}
		if end := samples[len(samples)-1].Time; len(samples) > maxSamples || len(samples) < maxSamples/2 || gapCount != c.gapCount || end < 0.7*float64(c.count)*c.interval {
			t.Errorf("%+v: %d samples with %d gaps, up to %v s", c, len(samples), gapCount, end)
		}
	}
}

func TestTagsSurviveWritingAndReading(t *testing.T) {
	layout, expected := recording.Layout{Position: true, Override: true, Line: true, Part: true}, recording.Tags{Override: 80, Line: 7, Part: `SN "1", left`}
	run := testenv.Must(fileio.Load(writeRobotRun(t, layout, 3, 1, func(_ int, values []float64) { layout.SetTags(values, expected) }), fileio.Options{}))
	if tags := run.Layout.Tags(run.Samples[2].Values); tags != expected {
		t.Errorf("tags = %+v, expected %+v", tags, expected)
	}
}

func TestPartialAndUnreadRobotColumns(t *testing.T) {
	source := testenv.Must(fileio.ReadLive("lathe.csv", strings.NewReader("Takt,x,z\n0,1,2\n1,3,4\n"), fileio.Options{}))
	if run := testenv.Must(source.Load()); !slices.Equal(run.Samples[1].Values, []float64{3, 0, 4}) || run.Layout.AbsentAxes != [3]bool{false, true, false} {
		t.Errorf("a lathe reads as %+v", run)
	}
	if len(source.Notices) != 1 || !strings.Contains(source.Notices[0].Message, `"Takt"`) {
		t.Errorf("no notice names the unread column: %+v", source.Notices)
	}
	rtde := testenv.Must(fileio.ReadLive("rtde.csv", strings.NewReader("timestamp actual_q_0 actual_q_1\n0 1 2\n"), fileio.Options{}))
	if rtde.Layout.Joints != 2 || rtde.Layout.NoClock {
		t.Errorf("RTDE's columns read as %+v", rtde.Layout)
	}
}
