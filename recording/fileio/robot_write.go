package fileio

import (
	"strings"

	"github.com/tellwatt/tellwatt/recording"
)

// appendRobotCells appends one cell for each of layout.Columns, each followed by a comma.
func appendRobotCells(row []byte, layout recording.Layout, values []float64) []byte {
	if !layout.Part {
		return appendCells(row, values...)
	}
	part := partEscaper.Replace(layout.Tags(values).Part)
	layout.Part = false
	return append(appendCells(row, values[:layout.Width()]...), `"`+part+`",`...)
}

// partEscaper keeps a quoted part ID within one cell of one line.
var partEscaper = strings.NewReplacer(`"`, `""`, "\n", " ", "\r", " ")
