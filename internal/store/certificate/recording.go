package certificate

import (
	"iter"
	"slices"

	"github.com/tellwatt/tellwatt/gcode"
	"github.com/tellwatt/tellwatt/recording"
)

// Pause is an interval in which the machine reported that it was paused.
type Pause struct {
	Start, Seconds float64
	// MinNozzle and MinBed are the lowest reported temperatures in °C, or 0 if there is none.
	MinNozzle, MinBed float64
}

// ListPauses returns the pauses in a recording.
func ListPauses(samples iter.Seq2[*recording.Sample, error]) (pauses []Pause, _ error) {
	isPaused := false
	for sample, err := range samples {
		if err != nil {
			return nil, err
		}
		if sample.State == recording.Paused && !isPaused {
			pauses, isPaused = append(pauses, Pause{Start: sample.Time}), true
		}
		if !isPaused {
			continue
		}
		pause := &pauses[len(pauses)-1]
		if pause.Seconds = sample.Time - pause.Start; sample.Source == recording.Host {
			pause.MinNozzle, pause.MinBed = minPositive(pause.MinNozzle, sample.Report.Nozzle), minPositive(pause.MinBed, sample.Report.Bed)
		}
		isPaused = sample.State == recording.Paused || sample.State == recording.Unannounced
	}
	return pauses, nil
}

// minPositive ignores a value that is NaN or not positive. A current of 0 means none so far.
func minPositive(current, value float64) float64 {
	if value > 0 && (current == 0 || value < current) {
		return value
	}
	return current
}

// ListObjects returns the names of the objects that a job labels, in the order of first appearance.
func ListObjects(job *gcode.Job) (names []string, _ error) {
	previous := ""
	for command, err := range job.Commands() {
		if err != nil {
			return nil, err
		}
		if name := command.Object; name != previous && name != "" && !slices.Contains(names, name) {
			names = append(names, name)
		}
		previous = command.Object
	}
	return names, nil
}
