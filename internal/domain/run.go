package domain

import (
	"encoding/hex"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/tellwatt/tellwatt/detect"
	"github.com/tellwatt/tellwatt/gcode"
	"github.com/tellwatt/tellwatt/recording"
)

// RunHeader is a run's header, with its jobs by reference.
type RunHeader struct {
	Kind        recording.Kind   `json:"kind"`
	Job         JobRef           `json:"job,omitzero"`
	HostJob     JobRef           `json:"host_job,omitzero"`
	MeterOnly   bool             `json:"meter_only,omitempty"`
	Layout      recording.Layout `json:"layout,omitzero"`
	Independent bool             `json:"independent,omitempty"`
	// Config holds the printer's settings as its host reports them, or is nil.
	Config     *gcode.Config        `json:"config,omitempty"`
	Tolerances recording.Tolerances `json:"tolerances,omitzero"`
	// Continues says that a robot has not stopped since its last run.
	Continues bool `json:"continues,omitempty"`
}

// JobRef names a job in its collector's object store. The zero value means no job.
type JobRef struct {
	Name string `json:"name"`
	// Hash is the SHA-256 of the job's plain text, in hex.
	Hash string `json:"hash"`
}

// NewJobRef refers to a job, which may be nil.
func NewJobRef(name string, job *gcode.Job) JobRef {
	if job == nil {
		return JobRef{}
	}
	hash := job.SHA256()
	return JobRef{name, hex.EncodeToString(hash[:])}
}

// LateJob says that a run's trusted job was added after the print began.
type LateJob struct {
	Added           time.Time      `json:"added"`
	PreviousVerdict detect.Verdict `json:"previous_verdict" doc:"The verdict before the recording was checked against this job"`
}

// IsJobless reports whether the run is a print with no trusted job.
func (h RunHeader) IsJobless() bool { return h.Kind == recording.Printer && h.Job.Hash == "" }

// Jobs lists the jobs that the run refers to.
func (h RunHeader) Jobs() []JobRef {
	var jobs []JobRef
	for _, job := range []JobRef{h.Job, h.HostJob} {
		if job.Hash != "" {
			jobs = append(jobs, job)
		}
	}
	return jobs
}

// Header returns the run's header, opening each of its jobs with open.
func (h RunHeader) Header(open func(hash string) (*gcode.Job, error)) (header recording.Header, err error) {
	header = recording.Header{Kind: h.Kind, Config: h.Config, Tolerances: h.Tolerances, MeterOnly: h.MeterOnly, Layout: h.Layout, Independent: h.Independent}
	if h.Job.Hash != "" {
		header.Job, err = open(h.Job.Hash)
	}
	if h.HostJob.Hash != "" && err == nil {
		header.HostJob, err = open(h.HostJob.Hash)
	}
	return header, err
}

// MaxWidth bounds the values in a robot's sample.
const MaxWidth = 255

// Validate refuses a header that no capture would make.
func (h RunHeader) Validate() error {
	if h.Kind != recording.Printer && h.Kind != recording.Robot {
		return fmt.Errorf("%.20q is not a kind of machine", h.Kind)
	}
	for _, job := range h.Jobs() {
		if len(job.Hash) != 64 || strings.Trim(job.Hash, "0123456789abcdef") != "" {
			return fmt.Errorf("%.80q is not a job's hash", job.Hash)
		}
	}
	if err := h.Tolerances.Validate(); err != nil {
		return err
	}
	l := h.Layout
	if l.NoClock || min(l.Joints, l.Inputs) < 0 || max(l.Joints, l.Inputs, l.Width()) > MaxWidth || (l.Width() > 0) != (h.Kind == recording.Robot) {
		return fmt.Errorf("a robot's samples have a time and 1 to %d values, and a printer's have none", MaxWidth)
	}
	return nil
}

// Fits reports whether a recording of this run can hold the sample.
func (h RunHeader) Fits(sample *recording.Sample) bool {
	const latest = 1e11 // Readers take larger times for milliseconds.
	switch {
	case !(sample.Time > 0 && sample.Time < latest):
		return false
	case sample.Source == recording.Tick:
		return true
	case (sample.Source == recording.Arm) != (h.Kind == recording.Robot):
		return false
	}
	switch r := sample.Report; sample.Source {
	case recording.Meter:
		return recording.IsPossiblePower(sample.Watts) && sample.State == recording.Unannounced
	case recording.Host:
		return !h.MeterOnly && (sample.State != recording.Unannounced || !r.Empty()) && r.Line >= 0 && r.Line <= math.MaxInt32 &&
			!slices.ContainsFunc([]float64{r.Nozzle, r.NozzleTarget, r.Bed, r.BedTarget}, recording.IsOutOfRange)
	case recording.Arm:
		if sample.Values == nil {
			return sample.State != recording.Unannounced
		}
		return len(sample.Values) == h.Layout.Width() && !slices.ContainsFunc(sample.Values, recording.IsOutOfRange) &&
			!slices.ContainsFunc(sample.Values[:h.Layout.PoseWidth()], math.IsNaN) &&
			slices.ContainsFunc(sample.Values, func(value float64) bool { return !math.IsNaN(value) })
	}
	return false
}

// UncheckedAssessment is the assessment of a run that no monitor followed to its end.
func UncheckedAssessment(reason string, alerted bool) detect.Assessment {
	assessment := detect.Assessment{Verdict: detect.Inconclusive, NotChecked: []string{reason}}
	if alerted {
		assessment.Verdict = detect.Tampered
	}
	return assessment
}

// Point is one reading of a monitor, for a live plot.
type Point struct {
	Time     float64 `json:"time"`
	Score    float32 `json:"score" doc:"Evidence of a change; 1 is the alarm threshold"`
	Expected float32 `json:"expected"`
	Measured float32 `json:"measured"`
	// Position is a robot's position, in the space of its model's paths.
	Position   [3]float32    `json:"position,omitzero"`
	Deviations [4][2]float32 `json:"deviations,omitzero" doc:"A robot's measured value and limit for path, speed, pause and channel"`
	Compared   bool          `json:"compared,omitempty" doc:"Expected and measured are set"`
	Placed     bool          `json:"placed,omitempty" doc:"Position is set"`
}

// Cursor is a position in a stream. The zero value is its start.
type Cursor struct {
	Sequence uint64 `json:"Sequence"`
	// Stamp is the message's time in nanoseconds. It shows whether Sequence still identifies the same
	// message, which it does not after a move to another cluster or a power cut that lost the tail.
	Stamp int64 `json:"Stamp"`
}
