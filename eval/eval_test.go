package eval_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tellwatt/tellwatt/detect"
	"github.com/tellwatt/tellwatt/detect/detecttest"
	"github.com/tellwatt/tellwatt/eval"
	"github.com/tellwatt/tellwatt/recording"
	"github.com/tellwatt/tellwatt/recording/fileio"
)

func heights(values ...float64) *recording.Run { return new(detecttest.Heights(values...)) }

func ExampleRun() {
	set := &eval.DataSet{
		Train: []eval.Case{{Name: "train/a", Run: heights(9, 10)}},
		Test: []eval.Case{
			{Name: "clean", Run: heights(9, 9, 9)},
			{Name: "raised", Run: heights(9, 9, 12), Tampered: true, Onset: new(0.5)},
		},
	}
	scores, err := eval.Run(context.Background(), detecttest.Limit{}, set, detect.Options{})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("F1", scores.F1, "after", *scores.MedianTTD, "s")
	// Output: F1 1 after 1.5 s
}

func TestScoresOfAStoredDataSet(t *testing.T) {
	withGap := heights(9, 9)
	withGap.Samples[1].Time = 3594
	written := &eval.DataSet{Dir: t.TempDir(), Train: []eval.Case{{Name: "train/a.csv", Run: heights(9, 10)}}, Test: []eval.Case{
		{Name: "test/clean.csv", Run: heights(9, 9)},
		{Name: "test/noisy.csv", Run: heights(9, 12)},
		{Name: "test/only-early.csv", Run: heights(12, 9, 9, 9), Tampered: true, Attack: "a", Onset: new(2.0)},
		{Name: "test/early-and-hit.csv", Run: heights(12, 9, 9, 12, 9), Tampered: true, Attack: "a", Onset: new(2.0), Intervals: []eval.Interval{{Start: 3, End: 3.5}}},
		{Name: "test/blind.csv", Run: withGap, Tampered: true, Attack: "b", Onset: new(3594.0)},
	}}
	if err := eval.WriteDataSet(written); err != nil {
		t.Fatal(err)
	}
	set, err := eval.ReadDataSet(written.Dir, fileio.Options{})
	if err != nil {
		t.Fatal(err)
	}
	s, err := eval.Run(t.Context(), detecttest.Limit{}, set, detect.Options{})
	if err != nil {
		t.Fatal(err)
	}
	actual := fmt.Sprintf("%+v inconclusive %d false %d per hour %.3g ttd %g", s.Confusion, s.Inconclusive, s.FalseAlarms, *s.FalseAlarmsPerHour, *s.MedianTTD)
	if expected := "{TP:1 FP:1 TN:1 FN:2 Precision:0.5 Recall:0.3333333333333333 F1:0.4} inconclusive 1 false 3 per hour 3 ttd 1"; actual != expected {
		t.Errorf("actual  %s\nexpected %s", actual, expected)
	}
	if c := s.Samples; c.TP != 1 || c.FP != 3 || c.FN != 3 || c.TN != 8 {
		t.Errorf("per sample: %+v", c.Confusion)
	}
	if curve := s.Samples.Curve(); curve[0].Precision != 0.25 || curve[0].Recall != 0.25 || curve[len(curve)-1].Recall != 1 {
		t.Errorf("curve: %+v", curve)
	}
	var table strings.Builder
	if err := eval.WriteTables(&table, []*eval.Scores{s}); err != nil || !strings.Contains(table.String(), "1 of 2, 1.0 s, path 1") {
		t.Errorf("%v:\n%s", err, &table)
	}
}

func TestBadLabelsNameTheirLine(t *testing.T) {
	for rows, expected := range map[string]string{
		"train/a.csv,clean\nb.csv,fine":    `line 3: "fine" in column "label" is neither clean nor tampered`,
		"train/a.csv,clean\nb.csv,clean,x": `line 3: "x" in column "onset" is not a time`,
		"b.csv,clean":                      "needs recordings under train/",
	} {
		dir := t.TempDir()
		if err := os.WriteFile(filepath.Join(dir, "runs.csv"), []byte("recording,label,onset\n"+rows), 0o644); err != nil {
			t.Fatal(err)
		}
		if _, err := eval.ReadDataSet(dir, fileio.Options{}); err == nil || !strings.Contains(err.Error(), expected) {
			t.Errorf("error is %v, expected %q", err, expected)
		}
	}
}
