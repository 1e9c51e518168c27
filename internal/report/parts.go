package report

import (
	"cmp"
	"encoding/csv"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/tellwatt/tellwatt/detect"
)

// WritePartsCSV writes one row for each cycle: the part, its verdict and what changed.
func WritePartsCSV(out io.Writer, cycles []detect.Cycle) error {
	rows := [][]string{{"part", "verdict", "causes", "start", "end", "line", "program"}}
	for _, cycle := range cycles {
		line := ""
		if cycle.Line > 0 {
			line = strconv.Itoa(cycle.Line)
		}
		rows = append(rows, []string{
			escapeFormula(cycle.Part), string(cycle.Verdict), joinCauses(cycle.Causes),
			strconv.FormatFloat(cycle.Start, 'f', 3, 64), strconv.FormatFloat(cycle.End, 'f', 3, 64), line, escapeFormula(cycle.Program),
		})
	}
	return csv.NewWriter(out).WriteAll(rows)
}

// escapeFormula keeps a spreadsheet from evaluating text that a controller or a user supplied.
func escapeFormula(text string) string {
	text = Printable(text)
	if trimmed := strings.TrimSpace(text); trimmed != "" && strings.ContainsAny(trimmed[:1], "=+-@") {
		return "'" + text
	}
	return text
}

func joinCauses(causes []detect.Cause) string { return strings.Trim(fmt.Sprint(causes), "[]") }

// listSuspectParts describes the cycles that are not clean.
func (r Report) listSuspectParts() (lines []string) {
	shown, omittedCount := truncateList(detect.SuspectCycles(r.Result.Cycles))
	for _, cycle := range shown {
		line := fmt.Sprintf("%s, begun at %s: %s", cmp.Or(cycle.Part, "A part"), r.timeFormatter().formatTime(cycle.Start), cycle.Verdict)
		if len(cycle.Causes) > 0 {
			line += " (" + joinCauses(cycle.Causes) + ")"
		}
		if cycle.Line > 0 {
			line += fmt.Sprintf(" at program line %d", cycle.Line)
		}
		lines = append(lines, line)
	}
	if omittedCount > 0 {
		lines = append(lines, fmt.Sprintf("%d more; --parts FILE.csv lists them all.", omittedCount))
	}
	return lines
}
