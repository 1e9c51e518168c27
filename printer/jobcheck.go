package printer

import (
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/tellwatt/tellwatt/detect"
	"github.com/tellwatt/tellwatt/gcode"
	"github.com/tellwatt/tellwatt/recording"
)

// WithJobCheck returns a detector that also raises a job alert, at the first sample, if the host's
// copy of the job differs from the trusted one, or else at the first command that a serial
// pass-through saw to be altered. It tells of a host that never said a word. A model's Start ends with it.
func WithJobCheck(header recording.Header, detector detect.Detector) (detect.Detector, error) {
	check := &jobCheck{Detector: detector, job: header.Job, hostMute: !header.MeterOnly}
	if header.Job == nil || header.HostJob == nil {
		return check, nil
	}
	var err error
	if check.difference, err = FirstDifference(header.Job, header.HostJob); err != nil {
		return nil, err
	}
	return check, nil
}

type jobCheck struct {
	detect.Detector
	job        *gcode.Job
	difference *Difference
	raised     bool
	// hostMute says that the printer has a host, which has reported nothing so far.
	hostMute bool
}

func (j *jobCheck) Observe(sample *recording.Sample, step *detect.Step) error {
	j.hostMute = j.hostMute && sample.Source != recording.Host
	if j.difference != nil {
		j.raise(j.difference.Alert, sample, step)
	}
	if sample.State != recording.Altered {
		return j.Detector.Observe(sample, step)
	}
	if line := sample.Report.Line; j.job != nil {
		j.raise(func() detect.Alert { return alteredAlert(line, j.job.LayerAtLine(line)) }, sample, step)
	}
	plain := *sample
	plain.State = recording.Unannounced
	return j.Detector.Observe(&plain, step)
}

func (j *jobCheck) Coverage() detect.Coverage {
	coverage := j.Detector.Coverage()
	if j.hostMute && j.job == nil {
		coverage.Unsupported = true
		coverage.NotChecked = append(coverage.NotChecked, "The printer's host announced no print: it was down, or said that the printer was idle.")
	}
	return coverage
}

func (j *jobCheck) raise(describe func() detect.Alert, sample *recording.Sample, step *detect.Step) {
	if !j.raised {
		alert := describe()
		alert.Since = sample.Time
		step.Alerts, j.raised = append(step.Alerts, alert), true
	}
}

func alteredAlert(line, layer int) detect.Alert {
	return detect.Alert{
		Cause: detect.Job, Line: line, Layer: layer, Claimed: true,
		Message: fmt.Sprintf("The printer was sent a move that the trusted job does not have, in place of line %d.", line),
	}
}

// MarshalBinary adds two bytes to the inner detector's state.
func (j *jobCheck) MarshalBinary() ([]byte, error) {
	state, err := j.Detector.MarshalBinary()
	if err != nil {
		return nil, err
	}
	return binary.Append(state, binary.LittleEndian, [2]bool{j.raised, j.hostMute})
}

func (j *jobCheck) UnmarshalBinary(data []byte) error {
	own := len(data) - 2
	if own < 0 {
		return errors.New("the saved state is too short")
	}
	j.raised, j.hostMute = data[own] == 1, data[own+1] == 1
	return j.Detector.UnmarshalBinary(data[:own])
}
