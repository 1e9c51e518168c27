package worker

import (
	"github.com/tellwatt/tellwatt/detect"
	"github.com/tellwatt/tellwatt/internal/bus"
	"github.com/tellwatt/tellwatt/internal/domain"
	"github.com/tellwatt/tellwatt/recording"
)

// run is one monitored run. Its exported fields go into checkpoints.
type run struct {
	ID     string
	Filter bus.SampleFilter
	// Model is empty if the run is only recorded.
	Model string
	// Problem is the error that stopped the monitor.
	Problem    string
	Alerted    bool
	CycleCount int
	// StartTime is the time of the first sample.
	StartTime float64
	// Rechecked says that this is not the run's first monitor. Reported then holds the findings of
	// earlier monitors that this one has not repeated yet.
	Rechecked bool
	Reported  reportedFindings
	// MonitorState is set only in a checkpoint.
	MonitorState []byte

	monitor *detect.Monitor
}

// observe passes a sample to the monitor. It returns nil if there is none, or if that fails.
func (r *run) observe(sample *recording.Sample) *detect.Step {
	if r.StartTime == 0 {
		r.StartTime = sample.Time
	}
	if r.monitor == nil {
		return nil
	}
	return r.recordStep(r.monitor.Observe(sample))
}

func (r *run) recordStep(step *detect.Step, err error) *detect.Step {
	if err != nil {
		r.monitor, r.Problem = nil, err.Error()
	}
	if step != nil {
		r.Alerted = r.Alerted || len(step.Alerts) > 0
		r.CycleCount += len(step.Cycles)
	}
	return step
}

// finish ends the run, and adds its last findings and its assessment.
func (r *run) finish(findings *bus.Findings) {
	if r.monitor != nil {
		r.collectFindings(findings, r.recordStep(r.monitor.Finish()))
	}
	switch {
	case r.Model == "":
		findings.Assessment = new(domain.UncheckedAssessment("The machine was not armed, so this run was only recorded.", false))
	case r.monitor == nil:
		findings.Assessment = new(domain.UncheckedAssessment("The check stopped: "+r.Problem+".", r.Alerted))
	default:
		// An alert of an earlier monitor stands, whether or not this one repeated it.
		if findings.Assessment = new(r.monitor.Assess()); r.Alerted {
			findings.Assessment.Verdict = detect.Tampered
		}
	}
}

// collectFindings adds those of a step's findings that are new. step may be nil.
func (r *run) collectFindings(findings *bus.Findings, step *detect.Step) {
	if step == nil {
		return
	}
	for _, alert := range step.Alerts {
		if !r.Reported.removeMatch(summarizeAlert(alert)) {
			findings.Alerts = append(findings.Alerts, alert)
		}
	}
	for _, notice := range step.Notices {
		if !r.Reported.removeMatch(summarizeNotice(notice)) {
			findings.Notices = append(findings.Notices, notice)
		}
	}
	findings.Revisions = append(findings.Revisions, step.Revisions...)
}

// snapshot returns a copy that holds the monitor's state in place of the monitor.
func (r *run) snapshot() (_ *run, err error) {
	if r == nil || r.monitor == nil {
		return r, nil
	}
	snapshot := *r
	snapshot.monitor = nil
	snapshot.MonitorState, err = r.monitor.Save()
	return &snapshot, err
}
