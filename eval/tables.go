package eval

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"text/tabwriter"
)

// WriteTables prints the scores of methods on one data set side by side.
func WriteTables(out io.Writer, allScores []*Scores) error {
	t := tableWriter{tabwriter.NewWriter(out, 0, 0, 3, ' ', 0), allScores}
	t.writeConfusion("Per recording", func(s *Scores) *Counts { return &s.Counts })
	t.writeRow("  inconclusive", func(s *Scores) string { return fmt.Sprint(s.Inconclusive) })
	t.writeRow("  false alerts", func(s *Scores) string { return fmt.Sprint(s.FalseAlarms) })
	t.writeRow("  false alerts per recording", func(s *Scores) string { return fmt.Sprintf("%.2f", s.FalseAlarmsPerRecording) })
	t.writeRow("  false alerts per hour", func(s *Scores) string { return formatOptional("%.2f", s.FalseAlarmsPerHour) })
	t.writeRow("  median time to detection", func(s *Scores) string { return s.formatDelay(s.MedianTTD) })
	if slices.ContainsFunc(allScores, func(s *Scores) bool { return s.Cycles != nil }) {
		t.writeConfusion("Per cycle", func(s *Scores) *Counts { return s.Cycles })
	}
	t.writeConfusion("Per sample", func(s *Scores) *Counts { return &s.Samples })
	if len(allScores[0].Attacks) > 0 {
		t.writeHeading("Caught, median time, cause")
	}
	for i, attack := range allScores[0].Attacks {
		t.writeRow("  "+cmp.Or(strings.Trim(fmt.Sprintf("%q", attack.Attack), `"`), "(unnamed)"), func(s *Scores) string { return s.formatAttack(s.Attacks[i]) })
	}
	if slices.ContainsFunc(allScores, func(s *Scores) bool { return s.Energy != nil }) {
		t.writeHeading("Joules per command: MAE, RMSE, max, STDE")
		t.writeEnergy("  clean prints of trained jobs", func(e *EnergyErrors) EnergyError { return e.TrainedJobs })
		t.writeEnergy("  all clean prints", func(e *EnergyErrors) EnergyError { return e.Clean })
		t.writeEnergy("  tampered prints", func(e *EnergyErrors) EnergyError { return e.Tampered })
	}
	return t.out.Flush()
}

type tableWriter struct {
	out       *tabwriter.Writer
	allScores []*Scores
}

func (t tableWriter) writeRow(name string, cell func(*Scores) string) {
	cells := []string{name}
	for _, s := range t.allScores {
		cells = append(cells, cell(s))
	}
	fmt.Fprintln(t.out, strings.Join(cells, "\t"))
}

func (t tableWriter) writeHeading(name string) {
	t.writeRow(name, func(s *Scores) string { return s.Method })
}

func (t tableWriter) writeConfusion(name string, counts func(*Scores) *Counts) {
	t.writeHeading(name)
	writeRow := func(name string, cell func(Confusion) string) {
		t.writeRow("  "+name, func(s *Scores) string {
			if counts(s) == nil {
				return "-"
			}
			return cell(counts(s).Confusion)
		})
	}
	writeRow("tampered: caught (TP), missed (FN)", func(c Confusion) string { return fmt.Sprintf("%d, %d", c.TP, c.FN) })
	writeRow("clean: false alarm (FP), passed (TN)", func(c Confusion) string { return fmt.Sprintf("%d, %d", c.FP, c.TN) })
	writeRow("precision, recall, F1", func(c Confusion) string { return fmt.Sprintf("%.3f, %.3f, %.3f", c.Precision, c.Recall, c.F1) })
}

func (t tableWriter) writeEnergy(name string, group func(*EnergyErrors) EnergyError) {
	t.writeRow(name, func(s *Scores) string {
		if s.Energy == nil || group(s.Energy).Commands == 0 {
			return "-"
		}
		e := group(s.Energy)
		return fmt.Sprintf("%.2f, %.2f, %.0f, %.2f", e.MAE, e.RMSE, e.Max, e.STDE)
	})
}

func (s *Scores) formatAttack(a AttackScores) string {
	parts := []string{fmt.Sprintf("%d of %d", a.Caught, a.Total)}
	if a.Caught > 0 {
		parts = append(parts, s.formatDelay(a.MedianTTD))
	}
	for _, cause := range slices.Sorted(maps.Keys(a.Causes)) {
		parts = append(parts, fmt.Sprintf("%s %d", cause, a.Causes[cause]))
	}
	return strings.Join(parts, ", ")
}

func (s *Scores) formatDelay(value *float64) string {
	if s.NoClock {
		return formatOptional("%.0f rows", value)
	}
	return formatOptional("%.1f s", value)
}

func formatOptional(format string, value *float64) string {
	if value == nil {
		return "-"
	}
	return fmt.Sprintf(format, *value)
}
