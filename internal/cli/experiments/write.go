package experiments

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/tellwatt/tellwatt/eval"
	"github.com/tellwatt/tellwatt/internal/report"
)

var titles = map[int]string{
	offsetExperiment:   "the place point is moved",
	speedExperiment:    "the speed creeps up",
	sequenceExperiment: "sub-tasks 3+3 become 2+4",
	logicExperiment:    "the wrong circle for the input signal",
}

// Write saves tables.md, results.json and the precision-recall plots in a folder.
func (all Results) Write(dir string) error {
	for _, group := range all.groups((*Result).plotDirectory) {
		var curves []*eval.Scores
		for _, r := range group {
			curves = append(curves, &eval.Scores{Method: r.Method, Counts: r.Recordings, Samples: r.Samples})
			if r.hasCycles() {
				curves[len(curves)-1].Cycles = &r.Cycles
			}
		}
		if err := report.WriteCurves(filepath.Join(dir, group[0].plotDirectory()), curves); err != nil {
			return err
		}
	}
	stored, err := json.MarshalIndent(struct {
		Results Results  `json:"results"`
		Targets []Target `json:"targets"`
	}{all, all.Targets()}, "", "  ")
	return errors.Join(err,
		os.WriteFile(filepath.Join(dir, "results.json"), stored, 0o644),
		os.WriteFile(filepath.Join(dir, "tables.md"), []byte(all.Tables()), 0o644))
}

func (r *Result) plotDirectory() string {
	name := fmt.Sprintf("experiment-%d", r.Experiment)
	if r.Experiment == offsetExperiment {
		name += "-" + r.Size + "mm"
	}
	return filepath.Join(r.Condition, name)
}

func (r *Result) hasCycles() bool { return r.Cycles.Confusion != eval.Confusion{} }

// Tables returns the results as Markdown.
func (all Results) Tables() string {
	var text strings.Builder
	for _, condition := range conditions {
		results := all.filter(func(r *Result) bool { return r.Condition == condition.name })
		if len(results) == 0 {
			continue
		}
		fmt.Fprintf(&text, "## %s\n\n", condition.title)
		writeTargets(&text, results.Targets())
		for _, group := range results.groups(func(r *Result) string { return titles[r.Experiment] }) {
			fmt.Fprintf(&text, "### Experiment %d: %s\n\n", group[0].Experiment, titles[group[0].Experiment])
			writeTable(&text, group, detectionColumns(group[0].Experiment))
			writeTable(&text, group, confusionColumns)
		}
	}
	return strings.TrimSuffix(text.String(), "\n")
}

func writeTargets(text *strings.Builder, targets []Target) {
	if len(targets) == 0 {
		return
	}
	rows := [][]string{{"Experiment", "Target for `" + defaultMethod + "`", "Measured", "Met"}}
	for _, target := range targets {
		rows = append(rows, []string{strconv.Itoa(target.Experiment), target.Goal, target.Measured, map[bool]string{true: "yes", false: "**no**"}[target.Met]})
	}
	writeMarkdown(text, rows)
}

type column struct {
	heading string
	cell    func(*Result) string
}

var confusionColumns = []column{
	{"Samples: TP, FP, TN, FN", func(r *Result) string { return r.counts(r.Samples.Confusion) }},
	{"Precision, recall, F1", func(r *Result) string { return ratios(r.Samples.Confusion) }},
	{"Cycles: TP, FP, TN, FN", func(r *Result) string { return either(r.hasCycles(), r.counts(r.Cycles.Confusion)) }},
	{"Precision, recall, F1", func(r *Result) string { return either(r.hasCycles(), ratios(r.Cycles.Confusion)) }},
}

func detectionColumns(experiment int) []column {
	meanAndWorst := func(format string, formatNumber func(Detection) float64) func(*Result) string {
		return func(r *Result) string {
			mean, worst := r.meanAndWorst(formatNumber)
			return either(len(r.Detections) > 0, fmt.Sprintf(format, mean, worst))
		}
	}
	columns := []column{
		{"Caught", func(r *Result) string { return r.count(len(r.Detections)) + " of " + r.count(r.attackCount()) }},
		{"False alarms", func(r *Result) string { return r.count(r.FalseAlarms) }},
		{"Inconclusive", func(r *Result) string { return r.count(r.Inconclusive) }},
		{"Seconds to detection (worst)", meanAndWorst("%.2f (%.2f)", seconds)},
		{"In altered cycle (worst)", meanAndWorst("%.1f (%.0f)", cycle)},
	}
	switch experiment {
	case speedExperiment:
		columns = append(columns, column{"Speed change, mm/s (worst)", meanAndWorst("%.2f (%.1f)", speedChange)})
	case logicExperiment:
		columns = append(columns, column{"Wrong choices flagged", func(r *Result) string { return r.count(r.Flagged) + " of " + r.count(r.WrongChoices) }})
	}
	return append(columns, column{"Cause", func(r *Result) string { return either(len(r.Detections) > 0, strings.Join(r.causes(), ", ")) }})
}

func writeTable(text *strings.Builder, results Results, columns []column) {
	labels := []column{{"Method", (*Result).label}}
	if results[0].Experiment == offsetExperiment {
		labels = slices.Insert(labels, 0, column{"Offset", func(r *Result) string { return r.Size + " mm" }})
	}
	rows := make([][]string, len(results)+1)
	for _, column := range slices.Concat(labels, columns) {
		rows[0] = append(rows[0], column.heading)
		for i, r := range results {
			rows[i+1] = append(rows[i+1], column.cell(r))
		}
	}
	writeMarkdown(text, rows)
}

func writeMarkdown(text *strings.Builder, rows [][]string) {
	for _, row := range slices.Insert(rows, 1, slices.Repeat([]string{"---"}, len(rows[0]))) {
		fmt.Fprintf(text, "| %s |\n", strings.Join(row, " | "))
	}
	text.WriteByte('\n')
}

func (r *Result) label() string {
	if r.Trainings > 1 {
		return fmt.Sprintf("%s, mean of %d", r.Method, r.Trainings)
	}
	return r.Method
}

// count writes a count's mean over the trainings.
func (r *Result) count(sum int) string {
	return strings.TrimSuffix(fmt.Sprintf("%.1f", r.perTraining(sum)), ".0")
}

func (r *Result) counts(c eval.Confusion) string {
	return strings.Join([]string{r.count(c.TP), r.count(c.FP), r.count(c.TN), r.count(c.FN)}, ", ")
}

func ratios(c eval.Confusion) string {
	return fmt.Sprintf("%.2f, %.2f, %.2f", c.Precision, c.Recall, c.F1)
}

func either(known bool, cell string) string {
	if known {
		return cell
	}
	return "-"
}
