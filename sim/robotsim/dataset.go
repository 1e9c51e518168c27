package robotsim

import (
	"strconv"

	"github.com/tellwatt/tellwatt/eval"
)

// DataSet records the trials into memory, with their labels, and gives each one's true cycles by
// name. To save the set, fill in its Dir and call eval.WriteDataSet.
func DataSet(trials []Trial) (*eval.DataSet, map[string][]Cycle, error) {
	set, cycles := new(eval.DataSet), map[string][]Cycle{}
	for _, trial := range trials {
		run, err := Record(trial.Script)
		if err != nil {
			return nil, nil, err
		}
		cycles[trial.Name] = run.Cycles
		c := eval.Case{Name: trial.Name, Run: &run.Run, Tampered: len(run.Intervals) > 0}
		if c.Tampered {
			c.Attack, c.Onset = string(trial.Attack.Kind), &run.Intervals[0].Start
			if trial.Attack.Size != 0 {
				c.Size = strconv.FormatFloat(trial.Attack.Size, 'f', -1, 64)
			}
		}
		for _, interval := range run.Intervals {
			c.Intervals = append(c.Intervals, eval.Interval(interval))
		}
		if trial.Training {
			set.Train = append(set.Train, c)
		} else {
			set.Test = append(set.Test, c)
		}
	}
	return set, cycles, nil
}
