package printsim

import (
	"context"
	"fmt"
	"path/filepath"
	"strconv"

	"github.com/tellwatt/tellwatt/eval"
	"github.com/tellwatt/tellwatt/recording/fileio"
)

// Case runs the trial, and returns its recording with the labels that eval scores by.
func (t Trial) Case() (eval.Case, error) {
	recorded, err := Record(t.Config)
	if err != nil {
		return eval.Case{}, fmt.Errorf("%s: %w", t.Name, err)
	}
	labelled := eval.Case{Name: t.Name, Run: &recorded.Run}
	if attack := t.Attack.WithSize(); attack.Kind != "" {
		labelled.Tampered, labelled.Attack, labelled.Onset = true, string(attack.Kind), new(recorded.Onset)
		if attack.Size != 0 {
			labelled.Size = strconv.FormatFloat(attack.Size, 'g', -1, 64)
		}
	}
	return labelled, nil
}

// WriteDataSet records the trials into dir, with one in memory at a time, and calls progress after each.
func WriteDataSet(ctx context.Context, dir string, trials []Trial, progress func(done int)) error {
	set := eval.DataSet{Dir: dir}
	for i, trial := range trials {
		if err := ctx.Err(); err != nil {
			return err
		}
		labelled, err := trial.Case()
		if err != nil {
			return err
		}
		if err := fileio.Write(filepath.Join(dir, trial.Name), *labelled.Run); err != nil {
			return err
		}
		labelled.Run = nil
		if trial.Training {
			set.Train = append(set.Train, labelled)
		} else {
			set.Test = append(set.Test, labelled)
		}
		progress(i + 1)
	}
	return eval.WriteDataSet(&set)
}
