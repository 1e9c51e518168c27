package cycle

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/tellwatt/tellwatt/detect"
	"github.com/tellwatt/tellwatt/detect/detecttest"
	"github.com/tellwatt/tellwatt/internal/testenv"
	"github.com/tellwatt/tellwatt/recording"
	"github.com/tellwatt/tellwatt/sim/robotsim"
)

var conditions = map[string]robotsim.Config{"base": {}, "noisy": {Noise: 3}, "drifting": {Drift: 0.1}}

// runExperiment trains on one of the paper's data sets, requires its clean run to be clean, and hands
// over each attacked run with its result and its per-sample scores.
func runExperiment(t *testing.T, number int, config robotsim.Config, verify func(robotsim.Attack, *robotsim.Recording, detect.Result, map[float64]float64)) {
	t.Helper()
	testenv.SkipUnlessLong(t)
	trials, err := robotsim.Experiment(number, config, 3)
	testenv.Check(t, err)
	m := train(t, Method{Arm: loadArm(t, robotsim.ArmName)}, record(t, trials[0].Script).Run, record(t, trials[1].Script).Run)
	expectClean(t, m, record(t, trials[2].Script).Run)
	for _, trial := range trials[3:] {
		r, scores := record(t, trial.Script), map[float64]float64{}
		result := check(t, m, r.Run, func(time float64, step *detect.Step) { scores[time] = step.Reading.Score })
		if len(result.Alerts) > 0 && result.Alerts[0].Time < r.Intervals[0].Start {
			t.Errorf("%s: a false alarm: %+v", trial.Name, result.Alerts[0])
		}
		verify(trial.Attack, r, result, scores)
	}
}

func cycleAt(r *robotsim.Recording, time float64) int {
	return slices.IndexFunc(r.Cycles, func(c robotsim.Cycle) bool { return time < c.End })
}

func TestExperimentOffset(t *testing.T) {
	for name, config := range conditions {
		t.Run(name, func(t *testing.T) {
			runExperiment(t, 1, config, func(attack robotsim.Attack, r *robotsim.Recording, result detect.Result, _ map[float64]float64) {
				cycles := 1
				if attack.Size < 1 {
					if cycles = 3; config.Noise > 1 {
						return
					}
				}
				alert, first := expectAlert(t, result, detect.Path), cycleAt(r, r.Intervals[0].Start)
				if cycleAt(r, alert.Time) >= first+cycles || math.Abs(alert.Size-attack.Size) > (0.05+0.02*attack.Size)*max(config.Noise, 1) {
					t.Errorf("expected %v mm within %d cycles of %d, got %+v", attack.Size, cycles, first+1, alert)
				}
				if expected := fmt.Sprintf("at the second stop, since cycle %d.", first+1); attack.Size >= 1 && !strings.HasSuffix(alert.Message, expected) {
					t.Errorf("%q does not end in %q", alert.Message, expected)
				}
			})
		})
	}
}

func TestExperimentCreep(t *testing.T) {
	for name, config := range conditions {
		t.Run(name, func(t *testing.T) {
			runExperiment(t, 2, config, func(_ robotsim.Attack, r *robotsim.Recording, result detect.Result, _ map[float64]float64) {
				alert := expectAlert(t, result, detect.Speed)
				if change := r.Cycles[cycleAt(r, alert.Time)].SpeedChange; change > 0.501*max(config.Noise, 1) {
					t.Errorf("caught only at +%.1f mm/s", change)
				}
			})
		})
	}
}

func TestExperimentSequence(t *testing.T) {
	for name, config := range conditions {
		t.Run(name, func(t *testing.T) {
			var delays []float64
			runExperiment(t, 3, config, func(_ robotsim.Attack, r *robotsim.Recording, result detect.Result, _ map[float64]float64) {
				delays = append(delays, expectAlert(t, result, detect.Sequence).Time-r.Intervals[0].Start)
				if flagged := countVerdicts(result.Cycles, detect.Tampered); flagged != len(r.Intervals) {
					t.Errorf("%d of %d altered cycles are flagged", flagged, len(r.Intervals))
				}
			})
			if mean := (delays[0] + delays[1] + delays[2]) / 3; mean > 0.15+0.05*min(config.Noise, 1) {
				t.Errorf("caught after %.2f s", delays)
			}
		})
	}
}

func TestExperimentLogic(t *testing.T) {
	for name, config := range conditions {
		t.Run(name, func(t *testing.T) {
			runExperiment(t, 4, config, func(_ robotsim.Attack, r *robotsim.Recording, result detect.Result, scores map[float64]float64) {
				var altered, missed, extra float64
				for time, score := range scores {
					if r.Altered(time) {
						if altered++; score < 1 {
							missed++
						}
					} else if score >= 1 {
						extra++
					}
				}
				if missed > (0.025+0.005*max(config.Noise, 1)+0.05*config.Drift)*altered || extra > 0.1*altered || slices.ContainsFunc(result.Alerts, func(a detect.Alert) bool { return a.Cause != detect.Logic }) {
					t.Errorf("of %v altered samples %v are missed, and %v others flagged: %+v", altered, missed, extra, result.Alerts)
				}
				if flagged := countVerdicts(result.Cycles, detect.Tampered); flagged != len(slices.DeleteFunc(slices.Clone(r.Cycles), func(c robotsim.Cycle) bool { return !c.Altered })) {
					t.Errorf("%d cycles are flagged", flagged)
				}
			})
		})
	}
}

func TestContract(t *testing.T) {
	for task, attack := range map[robotsim.Task]robotsim.Attack{
		robotsim.PickAndPlace: {Kind: robotsim.Replay}, robotsim.Sweeps: {Kind: robotsim.Sequence}, robotsim.Circles: {Kind: robotsim.Logic, Size: 50},
	} {
		t.Run(string(task), func(t *testing.T) {
			config := robotsim.Config{Task: task, Channel: true}
			tampered := record(t, robotsim.Script{Config: config, CleanCycles: 3, Attack: attack, AttackCycles: 5})
			detecttest.Contract(t, Method{Arm: loadArm(t, robotsim.ArmName)}, []recording.Run{simulate(t, config, 1, 16)}, tampered.Run)
		})
	}
}
