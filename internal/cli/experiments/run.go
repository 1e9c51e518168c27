// Package experiments repeats the five experiments of "Task Aware Intrusion Detection for Industrial
// Robots" (Avanzi et al.) on a simulated IRB 140. The fifth is the SVM's rows in the other four.
package experiments

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/tellwatt/tellwatt/detect"
	"github.com/tellwatt/tellwatt/eval"
	"github.com/tellwatt/tellwatt/model"
	"github.com/tellwatt/tellwatt/recording"
	"github.com/tellwatt/tellwatt/robot/kinematics"
	"github.com/tellwatt/tellwatt/robot/sar"
	"github.com/tellwatt/tellwatt/sim/robotsim"
)

// The experiments, by the paper's numbers.
const (
	offsetExperiment = iota + 1
	speedExperiment
	sequenceExperiment
	logicExperiment
)

// wholeSAR names SAR with its period rounded to whole samples.
const wholeSAR = "sar-whole"

type condition struct {
	name, title  string
	noise, drift float64
}

var conditions = []condition{
	{"base", "Base noise", 1, 0},
	{"noisy", "Three times the noise", 3, 0},
	{"drift", "Base noise and 0.1 mm of warm-up drift", 1, 0.1},
}

// Settings say what to run. Empty lists mean all there are.
type Settings struct {
	Experiments []int
	// Conditions holds any of "base", "noisy" and "drift".
	Conditions []string
	// Methods holds robot methods, or "sar-whole".
	Methods []string
	// Repeats is the number of recordings of each attack.
	Repeats int
	// Trainings is how often the LSTM is trained in experiment 4.
	Trainings int
	Seed      uint64
	Progress  func(stage string, done, total int)
}

// Run runs the experiments.
func Run(ctx context.Context, settings Settings) (Results, error) {
	if err := settings.complete(); err != nil {
		return nil, err
	}
	var results Results
	for _, condition := range conditions {
		if !slices.Contains(settings.Conditions, condition.name) {
			continue
		}
		for _, number := range settings.Experiments {
			more, err := settings.runOne(ctx, condition, number)
			if err != nil {
				return nil, fmt.Errorf("experiment %d, %s: %w", number, condition.name, err)
			}
			results = append(results, more...)
		}
	}
	return results, nil
}

func (s *Settings) complete() (err error) {
	if s.Trainings < 1 {
		return fmt.Errorf("the LSTM must be trained at least once, not %d times", s.Trainings)
	}
	var names []string
	for _, condition := range conditions {
		names = append(names, condition.name)
	}
	if s.Conditions, err = selectNames("condition", s.Conditions, names); err != nil {
		return err
	}
	if s.Methods, err = selectNames("method", s.Methods, append(model.MethodNames(recording.Robot), wholeSAR)); err != nil {
		return err
	}
	s.Experiments, err = selectNames("experiment with its own data", s.Experiments, []int{offsetExperiment, speedExperiment, sequenceExperiment, logicExperiment})
	return err
}

// selectNames returns the wanted ones in their usual order, or all if none is named.
func selectNames[T comparable](what string, selected, all []T) ([]T, error) {
	for _, one := range selected {
		if !slices.Contains(all, one) {
			return nil, fmt.Errorf("there is no %s %v (there are: %s)", what, one, strings.Trim(fmt.Sprint(all), "[]"))
		}
	}
	return slices.DeleteFunc(all, func(one T) bool { return len(selected) > 0 && !slices.Contains(selected, one) }), nil
}

func newMethod(name string) (detect.Method, error) {
	arm, err := kinematics.Load(robotsim.ArmName)
	if err != nil {
		return nil, err
	}
	if name == wholeSAR {
		return sar.Method{Arm: arm, WholeSamples: true}, nil
	}
	return model.Settings{Method: name, Arm: arm}.NewMethod(recording.Robot)
}

// runOne returns a result for each size of attack and each method, in that order.
func (s *Settings) runOne(ctx context.Context, condition condition, number int) (Results, error) {
	trials, err := robotsim.Experiment(number, robotsim.Config{Noise: condition.noise, Drift: condition.drift, Seed: s.Seed}, s.Repeats)
	if err != nil {
		return nil, err
	}
	set, cycles, err := robotsim.DataSet(trials)
	if err != nil {
		return nil, err
	}
	var results Results
	for _, part := range bySize(set) {
		for _, method := range s.Methods {
			size := part.Test[len(part.Test)-1].Size
			results = append(results, &Result{Condition: condition.name, Experiment: number, Size: size, Method: method, set: part, truth: cycles})
		}
	}
	for _, name := range s.Methods {
		if err := s.trainAndScore(ctx, set, results.filter(func(r *Result) bool { return r.Method == name })); err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
	}
	return results, nil
}

// trainAndScore fills in one method's results on one experiment.
func (s *Settings) trainAndScore(ctx context.Context, set *eval.DataSet, results Results) error {
	first, trainings := results[0], 1
	if first.Method == "lstm" && first.Experiment == logicExperiment {
		trainings = s.Trainings
	}
	method, err := newMethod(first.Method)
	if err != nil {
		return err
	}
	runs, err := set.LoadTraining(ctx)
	if err != nil {
		return err
	}
	for training := range trainings {
		if s.Progress != nil {
			s.Progress(fmt.Sprintf("%s, experiment %d, %s", first.Condition, first.Experiment, first.Method), training, trainings)
		}
		trained, err := method.Train(ctx, runs, detect.Options{Seed: s.Seed + uint64(training)})
		if err != nil {
			return err
		}
		for _, result := range results {
			if err := result.score(ctx, trained); err != nil {
				return err
			}
		}
	}
	return nil
}

// bySize returns a test set for each size of attack. Each also has the clean recordings.
func bySize(set *eval.DataSet) []*eval.DataSet {
	var clean []eval.Case
	var parts []*eval.DataSet
	for i, c := range set.Test {
		if !c.Tampered {
			clean = append(clean, c)
			continue
		}
		if len(parts) == 0 || c.Size != set.Test[i-1].Size {
			parts = append(parts, &eval.DataSet{Test: slices.Clone(clean)})
		}
		parts[len(parts)-1].Test = append(parts[len(parts)-1].Test, c)
	}
	return parts
}
