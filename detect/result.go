package detect

import (
	"fmt"
	"iter"
	"math"

	"github.com/tellwatt/tellwatt/recording"
)

// MinCoverage is the minimum fraction of a run that must be checked for it to be Clean.
const MinCoverage = 0.8

// Feed says whether a robot's controller could have forged what was checked.
type Feed string

// The origins of a robot's feed.
const (
	Controller  Feed = "controller"
	Independent Feed = "independent"
)

// Assessment is the judgement of a run.
type Assessment struct {
	Verdict    Verdict  `json:"verdict"`
	Coverage   float64  `json:"coverage"`
	NotChecked []string `json:"not_checked"`
	// Sensitivities holds the smallest change of each kind that would have been caught in this run.
	Sensitivities []Sensitivity `json:"sensitivities,omitempty"`
	// Source is set for robots only.
	Source Feed `json:"source,omitempty"`
}

// Assess judges the run from what has been seen so far.
func (m *Monitor) Assess() Assessment {
	coverage := m.coverage()
	fraction := math.Floor(min(max(coverage.Share, 0), 1)*1e4) / 1e4
	assessment := Assessment{Verdict: Clean, Coverage: fraction, NotChecked: append([]string{}, coverage.NotChecked...), Sensitivities: coverage.Sensitivities}
	inconclusive := func(reason string) {
		assessment.Verdict = Inconclusive
		assessment.NotChecked = append(assessment.NotChecked, reason)
	}
	if m.header.Kind == recording.Printer && !m.trusted {
		inconclusive("There is no trusted job, so the part itself was not checked.")
	}
	if fraction < MinCoverage {
		inconclusive(fmt.Sprintf("Only %.0f %% of the work was checked; a clean verdict needs %.0f %%.", math.Floor(fraction*100), MinCoverage*100))
	}
	if coverage.Unsupported {
		assessment.Verdict = Inconclusive
	}
	if m.state.Alerts > 0 {
		assessment.Verdict = Tampered
	}
	if m.header.Kind == recording.Robot {
		assessment.Source = Controller
		if m.header.Independent {
			assessment.Source = Independent
		}
	}
	return assessment
}

// Result is all that a check found.
type Result struct {
	Assessment
	Notices []Notice `json:"notices"`
	Alerts  []Alert  `json:"alerts"`
	// Cycles is nil for a printer.
	Cycles []Cycle `json:"cycles,omitzero"`
}

// Watcher receives each step of a check, with its time. It must not keep the step.
type Watcher func(time float64, step *Step)

// Check feeds a whole run to the monitor and finishes it.
func (m *Monitor) Check(samples iter.Seq2[*recording.Sample, error], watchers ...Watcher) (Result, error) {
	result := Result{Notices: []Notice{}, Alerts: []Alert{}}
	if m.header.Kind == recording.Robot {
		result.Cycles = []Cycle{}
	}
	collect := func(step *Step, err error) error {
		if step != nil {
			result.Alerts = append(result.Alerts, step.Alerts...)
			step.Revise(result.Alerts)
			result.Notices = append(result.Notices, step.Notices...)
			result.Cycles = append(result.Cycles, step.Cycles...)
			for _, watch := range watchers {
				watch(m.state.Now, step)
			}
		}
		return err
	}
	var failure error
	for sample, err := range samples {
		if err != nil {
			return Result{}, err
		}
		if failure = collect(m.Observe(sample)); failure != nil {
			break
		}
	}
	if failure == nil {
		failure = collect(m.Finish())
	}
	if failure != nil {
		if len(result.Alerts) == 0 {
			return Result{}, failure
		}
		// A detector's failure does not retract its earlier alerts.
		result.Assessment = Assessment{Verdict: Tampered, NotChecked: []string{DescribeFailure(failure)}}
		return result, nil
	}
	result.Assessment = m.Assess()
	return result, nil
}

// CheckRun checks a run that is in memory.
func CheckRun(model Model, run recording.Run, watchers ...Watcher) (Result, error) {
	monitor, err := NewMonitor(model, "", run.Header)
	if err != nil {
		return Result{}, err
	}
	return monitor.Check(run.All(), watchers...)
}
