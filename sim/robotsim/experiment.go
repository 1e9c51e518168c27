package robotsim

import (
	"fmt"
)

// Experiments is the number of the paper's data sets. Its fifth experiment runs the SVM on these.
const Experiments = 4

// DefaultStart is 1 January 2026, a Config.Start that gives files plausible times.
const DefaultStart = 1767225600

// Trial is one recording of an experiment.
type Trial struct {
	// Name is the recording's path in a data set, such as "test/offset-2-1.csv".
	Name     string
	Training bool
	Script
}

// experimentDesigns follows the paper where it gives the lengths: 100+100 cycles in experiment 2 and 120+5 in
// experiment 3. The offset of 0.1 mm is beyond what it tried.
var experimentDesigns = [Experiments]struct {
	task                      Task
	training, clean, attacked int
	attacks                   []Attack
}{
	{PickAndPlace, 60, 55, 5, []Attack{{Kind: Offset, Size: 0.1}, {Kind: Offset, Size: 1}, {Kind: Offset, Size: 2}, {Kind: Offset, Size: 5}}},
	{PickAndPlace, 60, 100, 100, []Attack{{Kind: Creep, Size: 0.1}}},
	{Sweeps, 30, 120, 5, []Attack{{Kind: Sequence}}},
	{Circles, 100, 60, 40, []Attack{{Kind: Logic, Size: 30}}},
}

// Experiment returns the trials of the paper's experiment 1, 2, 3 or 4: two training runs, a clean
// test run, and some repeats of each attack. Repeats of an offset go along x, y and z in turn.
// The experiment sets the config's task and start.
func Experiment(number int, config Config, repeats int) ([]Trial, error) {
	const maxRepeats = 100
	if number < 1 || number > Experiments {
		return nil, fmt.Errorf("there are data sets for experiments 1 to %d, not %d", Experiments, number)
	}
	if repeats < 1 || repeats > maxRepeats {
		return nil, fmt.Errorf("the repeats must be 1 to %d, not %d", maxRepeats, repeats)
	}
	design := experimentDesigns[number-1]
	config.Task = design.task
	if _, err := config.withDefaults(); err != nil {
		return nil, err
	}
	// Each repeat holds some 40,000 samples at 10 Hz.
	if float64(repeats)*config.Rate > maxRepeats*15 {
		return nil, fmt.Errorf("%d repeats at %v Hz would not fit in memory: their product may be up to %d", repeats, config.Rate, maxRepeats*15)
	}
	trials := []Trial{
		{"train/clean-1.csv", true, Script{CleanCycles: design.training}},
		{"train/clean-2.csv", true, Script{CleanCycles: design.training}},
		{"test/clean.csv", false, Script{CleanCycles: design.clean + design.attacked}},
	}
	for _, attack := range design.attacks {
		name := string(attack.Kind)
		if attack.Kind == Offset {
			name = fmt.Sprintf("%s-%vmm", name, attack.Size)
		}
		for repeat := range repeats {
			attack.Axis = repeat % 3
			script := Script{CleanCycles: design.clean, Attack: attack, AttackCycles: design.attacked}
			trials = append(trials, Trial{Name: fmt.Sprintf("test/%s-%d.csv", name, repeat+1), Script: script})
		}
	}
	for i := range trials {
		trials[i].Config = config
		trials[i].Start = DefaultStart + 86400*float64(i)
		trials[i].Seed = config.Seed<<16 | uint64(number<<12|i)
	}
	return trials, nil
}
