package fileio

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"regexp"
	"slices"
	"strings"

	"github.com/tellwatt/tellwatt/internal/textfile/table"
)

// meterLayout holds the column indexes of a meter's table. An absent column is -1.
type meterLayout struct {
	clock, value, unit int
	// series lists the columns that together name the series of a row.
	series []int
	// isLong is set if the series name, and not the heading, says what the value measures.
	isLong bool
	// isHistory is set for Home Assistant's export, which holds only changes.
	isHistory bool
}

const seriesSeparator = " / "

var (
	genericValueNames = []string{"value", "state", "reading", "mean"}
	seriesKeys        = []string{"entityid", "entity", "series", "metric", "field", "measurement", "name", "sensor", "topic", "item", "device", "deviceid", "plug", "meter", "channel", "phase"}
	// influxSystemKeys are the columns of an InfluxDB export that are not part of a series key.
	influxSystemKeys = []string{"", "result", "table", "start", "stop", "time", "value"}
	// scaledUnit matches a unit such as (0.1 W) or [W x10].
	scaledUnit = regexp.MustCompile(`(?i)[(\[](\d[\d.,/]* ?[km]?wh?|([km]?wh? ?)?[x×*/] ?10+)[)\]]`)
	// otherQuantity matches what meters log beside the active power and energy that a load draws.
	otherQuantity = regexp.MustCompile(`return|retenergy|react|fund|apparent|aprt|factor|maxact|minact|limit|voltage|current$|frequency|temperature|humidity`)
)

func isMeterDimension(dimension table.Dimension) bool {
	return dimension == table.Power || dimension == table.Energy
}

func isPowerColumn(column table.Column) bool {
	return hasDimension(column, table.Power, "power", "watt", "leistung") && !strings.Contains(column.Key, "energy") ||
		hasDimension(column, table.Power)
}

func isEnergyColumn(column table.Column) bool {
	return hasDimension(column, table.Energy, "energy", "energie")
}

// hasDimension reports whether a column has the dimension by its unit or, without one, by a keyword.
func hasDimension(column table.Column, dimension table.Dimension, keywords ...string) bool {
	if otherQuantity.MatchString(table.Key(column.Name)) {
		return false
	}
	if unit := table.ParseUnit(column.Unit); unit.Dimension != "" {
		return unit.Dimension == dimension
	}
	return slices.ContainsFunc(keywords, func(keyword string) bool { return strings.Contains(column.Key, keyword) })
}

// parseSeriesName treats a series name as a heading. Any part of the name may state the unit.
func parseSeriesName(name string) table.Column {
	column := table.Column{Name: name, Key: table.Key(name)}
	for part := range strings.SplitSeq(name, seriesSeparator) {
		if unit := table.NewColumn(part).Unit; isMeterDimension(table.ParseUnit(unit).Dimension) {
			column.Unit = unit
		}
	}
	return column
}

// findValueColumns returns the columns that most likely hold a meter's values.
func (o Options) findValueColumns(columns table.Columns) []int {
	if selected := o.Columns["watts"]; selected != "" && columns.Has(selected) {
		return columns.Matches(selected)
	}
	filter := func(matches func(table.Column) bool) (indexes []int) {
		for i, column := range columns {
			if matches(column) {
				indexes = append(indexes, i)
			}
		}
		return indexes
	}
	for _, indexes := range [][]int{
		columns.Matches(append([]string{"watts"}, columnAliases["watts"]...)...), filter(isPowerColumn), filter(isEnergyColumn), columns.Matches(genericValueNames...),
	} {
		if len(indexes) > 0 {
			return indexes
		}
	}
	return nil
}

// IsMeterHeader reports whether ReadMeter would accept columns as a header.
func (o Options) IsMeterHeader(columns table.Columns) bool {
	return columns.Has(o.withMapping("time", columns.ClockNames())...) && len(o.findValueColumns(columns)) > 0
}

func (o Options) findMeterColumns(rows *table.Reader) (meterLayout, error) {
	columns, f := rows.Columns, &columnFinder{rows: rows, options: o}
	values := o.findValueColumns(columns)
	layout := meterLayout{clock: f.findColumn("time", o.withMapping("time", columns.ClockNames())), value: values[0], unit: -1}
	if len(values) > 1 {
		var columnNames []string
		for _, index := range values {
			columnNames = append(columnNames, columns[index].Name)
		}
		return layout, newSelectionError(rows.Name(), "column", columnNames)
	}
	isInflux := columns.Has("_field") && columns.Has("_value")
	for i, column := range columns {
		if column.Key == "unit" || column.Key == "unitofmeasurement" {
			layout.unit = i
		} else if i != layout.value && (slices.Contains(seriesKeys, column.Key) || isInflux && !slices.Contains(influxSystemKeys, column.Key)) {
			layout.series = append(layout.series, i)
		}
	}
	value := columns[layout.value]
	layout.isLong = len(layout.series) > 0 && value.Unit == "" && slices.Contains(genericValueNames, value.Key)
	layout.isHistory = layout.isLong && columns.Has("entity_id") && columns.Has("last_changed")
	return layout, f.err
}

func (l meterLayout) readSeriesName(rows *table.Reader) string {
	name := rows.Text(l.series[0])
	for _, column := range l.series[1:] {
		name += seriesSeparator + rows.Text(column)
	}
	return name
}

// selectSeries sets seriesName. If the table has series, this takes one pass and reopens it.
func (m *meterReader) selectSeries() error {
	selected := m.options.Columns["watts"]
	if m.rows.Columns.Has(selected) {
		selected = ""
	}
	names, overlap, err := m.listSeries()
	if err != nil {
		return err
	}
	filter := func(matches func(name string) bool) []string {
		return slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !matches(name) })
	}
	candidates := filter(func(name string) bool {
		return selected != "" && strings.Contains(strings.ToLower(seriesSeparator+name+seriesSeparator), strings.ToLower(seriesSeparator+selected+seriesSeparator))
	})
	switch {
	case len(candidates) > 0:
		names = candidates
	case selected != "" && !m.options.ColumnsOptional:
		return fmt.Errorf("%s: there is no column or series %q to read as watts", m.path, selected)
	case len(names) == 0 || !overlap && !m.layout.isLong:
		// Names that follow one another in time are labels of one series.
		m.layout.series = nil
		return nil
	}
	for _, isPreferred := range []func(table.Column) bool{isPowerColumn, isEnergyColumn} {
		if preferred := filter(func(name string) bool { return isPreferred(parseSeriesName(name)) }); len(preferred) > 0 && m.layout.isLong {
			names = preferred
			break
		}
	}
	if len(names) > 1 || m.layout.isLong && selected == "" && otherQuantity.MatchString(table.Key(names[0])) {
		return newSelectionError(m.path, "series", names)
	}
	m.seriesName = names[0]
	return nil
}

// listSeries returns the names of the table's series, and whether they overlap in time.
func (m *meterReader) listSeries() (names []string, overlap bool, err error) {
	const maxSeriesCount, minRowsPerLabel = 100_000, 20
	if len(m.layout.series) == 0 {
		return nil, false, nil
	}
	seen := map[string]bool{}
	previousName, previousTime, rowCount, switchCount := "", math.NaN(), 0, 0
	// The second pass reports bad rows.
	m.rows.OnBadRow = func(error) {}
	for m.rows.Next() {
		at, err := m.rows.Time(m.layout.clock)
		if errors.Is(err, table.ErrAmbiguous) {
			return nil, false, err
		} else if err != nil {
			continue
		}
		name := m.layout.readSeriesName(m.rows)
		if rowCount++; name != previousName && rowCount > 1 {
			overlap, switchCount = overlap || at <= previousTime, switchCount+1
		}
		if seen[name], previousName, previousTime = true, name, at; len(seen) > maxSeriesCount {
			return nil, false, m.rows.LineError(fmt.Errorf("there are more than %d series, which is the limit", maxSeriesCount))
		}
	}
	if err := errors.Join(m.rows.Err(), m.rows.Close()); err != nil {
		return nil, false, err
	}
	return slices.Sorted(maps.Keys(seen)), overlap || switchCount > max(2*len(seen), rowCount/minRowsPerLabel), m.open()
}

func newSelectionError(path, kind string, names []string) error {
	const maxListed = 20
	return fmt.Errorf("%s: name one %s with --pick NAME (import) or --column watts=NAME; it has %.60q", path, kind, names[:min(len(names), maxListed)])
}
