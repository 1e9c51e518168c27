package fileio

import (
	"cmp"
	"fmt"
	"math"
	"net/url"
	"slices"
	"strings"

	"github.com/tellwatt/tellwatt/internal/textfile/table"
	"github.com/tellwatt/tellwatt/recording"
)

var reportColumns = []string{"line", "nozzle", "nozzle_target", "bed", "bed_target"}

// claimColumns lists the numeric members of recording.Claims in the order of claimValues.
var claimColumns = [...]struct {
	name               string
	dimension          table.Dimension
	minValue, maxValue float64
}{
	{"nozzle_duty", table.Fraction, 0, 1},
	{"bed_duty", table.Fraction, 0, 1},
	{"fan", table.Fraction, 0, 1},
	{"speed_factor", table.Fraction, 0, math.Inf(1)},
	{"flow_factor", table.Fraction, 0, math.Inf(1)},
	{"z_offset", table.Length, math.Inf(-1), math.Inf(1)},
	{"filament", table.Length, math.Inf(-1), math.Inf(1)},
}

// The excluded column holds percent-encoded object names, joined by nameSeparator.
const excludedColumn, nameSeparator = "excluded", ";"

func claimValues(c *recording.Claims) [len(claimColumns)]*float64 {
	return [...]*float64{&c.NozzleDuty, &c.BedDuty, &c.Fan, &c.SpeedFactor, &c.FlowFactor, &c.ZOffset, &c.Filament}
}

func claimColumnNames() []string {
	var names []string
	for _, column := range claimColumns {
		names = append(names, column.name)
	}
	return append(names, excludedColumn)
}

var noClaims = recording.NewClaims()

// appendClaims appends one cell for each of claimColumnNames. claims may be nil.
func appendClaims(row []byte, claims *recording.Claims) []byte {
	claims = cmp.Or(claims, noClaims)
	for _, value := range claimValues(claims) {
		row = appendCells(row, *value)
	}
	for i, name := range claims.Excluded {
		if i > 0 {
			row = append(row, nameSeparator...)
		}
		row = append(row, url.PathEscape(name)...)
	}
	return row
}

// hostStream reads printer.csv. It drops malformed values and rows with a notice, because an
// error would let the host end the check.
type hostStream struct {
	*stream
	line                      field
	temperatures              [4]field
	claims                    [len(claimColumns)]field
	stateIndex, excludedIndex int
}

func openHostStream(path string, options Options) (*stream, error) {
	names := slices.Concat([]string{"state"}, reportColumns, claimColumnNames())
	rows, err := table.Open(path, options.tableOptions("time and line, nozzle or bed (map other names with --column)", func(columns table.Columns) bool {
		return columns.Has(options.withMapping("time", columns.ClockNames())...) &&
			slices.ContainsFunc(names, func(name string) bool { return columns.Has(options.columnNames(name)...) })
	}))
	if err != nil {
		return nil, err
	}
	s, f := &stream{path: path, rows: rows, isClaim: true}, &columnFinder{rows: rows, options: options}
	clock := f.findColumn("time", options.withMapping("time", rows.Columns.ClockNames()))
	host := &hostStream{stream: s, line: field{column: f.findStandard("line")}, stateIndex: f.findStandard("state"), excludedIndex: f.findStandard(excludedColumn)}
	for i, name := range reportColumns[1:] {
		host.temperatures[i] = f.newField(f.findStandard(name), table.Temperature)
	}
	for i, column := range claimColumns {
		// Another program's column of the same name may hold something else.
		optional := &columnFinder{rows: s.rows, options: options}
		if host.claims[i] = optional.newField(optional.findStandard(column.name), column.dimension); optional.err != nil {
			host.claims[i].column = -1
			s.notices = append(s.notices, recording.Notice{Kind: "malformed", Message: describeError(path, optional.err) + ". The column was left out."})
		}
	}
	if f.err != nil {
		rows.Close()
		return nil, f.err
	}
	s.sample.Source, s.fill = recording.Host, host.readRow
	s.readByTime(clock)
	s.timeline.SkipStepsBack = true
	return s, nil
}

func (h *hostStream) readRow(sample *recording.Sample) bool {
	sample.State = h.readState(h.stateIndex)
	sample.Report = recording.Report{
		Line:   h.readLineNumber(),
		Nozzle: h.readNumber(h.temperatures[0]), NozzleTarget: h.readNumber(h.temperatures[1]),
		Bed: h.readNumber(h.temperatures[2]), BedTarget: h.readNumber(h.temperatures[3]),
		Claims: h.readClaims(),
	}
	return sample.State != recording.Unannounced || !sample.Report.Empty()
}

func (h *hostStream) readLineNumber() int {
	line := h.readNumber(h.line)
	if math.IsNaN(line) {
		return 0
	}
	if line < 0 || line > math.MaxInt32 || line != math.Trunc(line) {
		h.rejectCell(h.line.column, h.rows.CellError(h.line.column, "is not a line number"))
		return 0
	}
	return int(line)
}

// readClaims returns nil if the current row has no valid claim.
func (h *hostStream) readClaims() *recording.Claims {
	claims, found := *noClaims, false
	for i, target := range claimValues(&claims) {
		f, column := h.claims[i], &claimColumns[i]
		if value := h.readNumber(f); value < column.minValue || value > column.maxValue {
			h.rejectCell(f.column, h.rows.CellError(f.column, fmt.Sprintf("is outside the range %g to %g (a percentage needs %% in the heading)", column.minValue, column.maxValue)))
		} else if !math.IsNaN(value) {
			*target, found = value, true
		}
	}
	for name := range strings.SplitSeq(h.rows.Text(h.excludedIndex), nameSeparator) {
		if name = strings.TrimSpace(name); name == "" {
			continue
		}
		// A hand-written name may contain a bare percent sign.
		if decoded, err := url.PathUnescape(name); err == nil {
			name = decoded
		}
		claims.Excluded, found = append(claims.Excluded, name), true
	}
	if !found {
		return nil
	}
	return new(claims)
}
