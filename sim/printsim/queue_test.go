package printsim

import (
	"strings"
	"testing"

	"github.com/tellwatt/tellwatt/gcode"
	"github.com/tellwatt/tellwatt/internal/testenv"
)

// measureAckDelays returns how long after its first move each line of a job is acknowledged.
func measureAckDelays(name, moves string) map[int]float64 {
	const start = "M109 S200\nM83\n"
	setup := testenv.Must(NewSetup(name, 0))
	setup.Feed = EveryAck
	job := testenv.Must(gcode.FromBytes([]byte(start+moves), gcode.Options{}))
	acks, first := map[int]float64{}, 0.0
	for _, sample := range testenv.Must(Record(Config{Setup: setup, Job: job})).Samples {
		if line := sample.Report.Line - strings.Count(start, "\n"); line > 0 {
			if line == 1 {
				first = sample.Time
			}
			acks[line] = sample.Time - first
		}
	}
	return acks
}

func TestFirmwareReadAhead(t *testing.T) {
	// Each move takes ten seconds, and each of the arc's 72 chords about half of one.
	const there, back, circle = "G1 X10 E1 F60\n", "G1 X0 E1\n", "G2 I5.73 J0 E1\n"
	for _, c := range []struct {
		name, setup, moves string
		line               int
		seconds            float64
	}{
		{"14 moves", "marlin", strings.Repeat(there+back, 10), 16, 20},
		{"a G92 occupies a block", "marlin", strings.Repeat(there+back+"G92 E0\n", 10), 20, 40},
		{"an arc's last chord enters the queue", "marlin", there + circle + back, 2, 10 + (72-14)*0.5},
		{"two moves and one second", "klipper", strings.Repeat(there+back, 5), 5, 29},
		{"short moves follow at once", "klipper", there + back + there + "G1 Y0.01 E0.01\n" + back, 4, 9},
	} {
		if actual := measureAckDelays(c.setup, c.moves)[c.line]; !inRange(actual-c.seconds, -0.8, 0.8) {
			t.Errorf("%s: line %d is acknowledged after %.1f s, expected %.0f", c.name, c.line, actual, c.seconds)
		}
	}
}
