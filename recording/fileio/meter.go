package fileio

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/tellwatt/tellwatt/internal/textfile/table"
	"github.com/tellwatt/tellwatt/recording"
)

// Reading is a meter's value at a time. The value is NaN where the meter was unavailable.
type Reading struct{ Time, Value float64 }

// MeterLog is the content of a meter's table.
type MeterLog struct {
	// Readings holds watts in time order, and is not empty.
	Readings []Reading
	// Notices lists what was assumed or left out.
	Notices []recording.Notice
}

// meterReader reads one series of power or energy from a table.
type meterReader struct {
	stream
	options     Options
	layout      meterLayout
	seriesName  string
	defaultUnit string
	// dimension is that of the values read. isUnitStated is false if any relied on defaultUnit.
	dimension    table.Dimension
	isUnitStated bool

	readings    []Reading
	valueCount  int
	stepBackErr error
	// maxStepBack is the size of the step in stepBackErr, and isRepeatedHour its likely cause.
	maxStepBack    float64
	isRepeatedHour bool
}

// ReadMeter reads a table of power, of energy per row or of an energy counter, with one column or
// one run of rows for each series. Options.Columns["watts"] selects a column or series.
func ReadMeter(path string, options Options) (MeterLog, error) {
	m := &meterReader{path: path, options: options, isUnitStated: true}
	if err := m.open(); err != nil {
		return MeterLog{}, err
	}
	defer func() { m.rows.Close() }()
	for _, step := range []func() error{m.selectSeries, m.readRows, m.orderReadings, m.convertToWatts, m.dropImpossiblePower} {
		if err := step(); err != nil {
			return MeterLog{}, err
		}
	}
	notices, err := m.finish()
	return MeterLog{m.readings, notices}, err
}

func (m *meterReader) open() error {
	rows, err := table.Open(m.path, m.options.tableOptions("time and watts (map other names with --column)", m.options.IsMeterHeader))
	if err != nil {
		return err
	}
	m.rows = rows
	if m.layout, err = m.options.findMeterColumns(rows); err != nil {
		rows.Close()
	}
	return err
}

func (m *meterReader) readRows() error {
	unit, err := m.chooseUnit()
	if err != nil {
		return err
	}
	m.dropBadRows()
	for m.err == nil && m.rows.Next() {
		if len(m.layout.series) > 0 && m.layout.readSeriesName(m.rows) != m.seriesName {
			continue
		}
		at, err := m.rows.Time(m.layout.clock)
		switch {
		case err != nil && errors.Is(err, table.ErrAmbiguous):
			return err
		case err != nil:
			m.drop(wholeRow, err)
			continue
		case len(m.readings) == MaxLoadedSamples:
			return m.rows.LineError(fmt.Errorf("there are more than %d readings, which is the limit", MaxLoadedSamples))
		case m.rowCount == 0:
			m.firstTime = at
		case m.lastTime-at > m.maxStepBack:
			m.maxStepBack, m.stepBackErr, m.isRepeatedHour = m.lastTime-at, m.rows.StepBackError(m.layout.clock, m.lastTime-at), m.rows.IsRepeatedHour(m.lastTime-at)
		}
		m.rowCount, m.lastTime = m.rowCount+1, at
		if len(m.readings) == cap(m.readings) {
			// append alone would copy a long slice five times over.
			m.readings = slices.Grow(m.readings, len(m.readings))
		}
		m.readings = append(m.readings, Reading{at, m.readValue(unit)})
	}
	if err := cmp.Or(m.err, m.rows.Err()); err != nil {
		return err
	}
	if dropped := m.findDrops(m.layout.value); m.valueCount == 0 && dropped != nil {
		return dropped.firstErr
	}
	return m.checkRowCount()
}

// readValue returns the current row's value in W or Wh, or NaN. columnUnit may have no Dimension.
func (m *meterReader) readValue(columnUnit table.Conversion) float64 {
	column := m.layout.value
	if m.rows.IsEmpty(column) {
		return math.NaN()
	}
	value, unit, err := m.rows.NumberWithUnit(column)
	if err == nil && unit.Dimension == "" && m.layout.unit < 0 && m.dimension != "" && m.dimension == columnUnit.Dimension {
		m.valueCount++
		return columnUnit.Apply(value)
	}
	if unit.Dimension == "" && m.layout.unit >= 0 && m.options.Unit == "" {
		unit = table.ParseUnit(m.rows.Text(m.layout.unit))
	}
	if unit = cmp.Or(unit, columnUnit); unit.Dimension == "" && err == nil {
		unit, m.isUnitStated = table.ParseUnit(m.defaultUnit), false
	}
	if err == nil && (!isMeterDimension(unit.Dimension) || unit.Dimension != cmp.Or(m.dimension, unit.Dimension)) {
		err = m.rows.CellError(column, fmt.Sprintf("measures %s, not %s", unit.Dimension, cmp.Or(m.dimension, table.Power)))
	}
	switch {
	case err == nil:
		m.dimension, m.valueCount = unit.Dimension, m.valueCount+1
		return unit.Apply(value)
	case errors.Is(err, table.ErrAmbiguous):
		m.fail(err)
	case !isOfflineMarker(m.rows.Text(column)):
		m.drop(column, err)
	}
	return math.NaN()
}

// chooseUnit returns the unit that the user or the heading states, if any, and sets defaultUnit.
func (m *meterReader) chooseUnit() (table.Conversion, error) {
	if m.options.Unit != "" {
		unit := table.ParseUnit(m.options.Unit)
		if !isMeterDimension(unit.Dimension) {
			return unit, fmt.Errorf("--unit %s: this is not a unit of power or energy (use W, kW, mW, Wh or kWh)", m.options.Unit)
		}
		return unit, nil
	}
	heading := m.rows.Columns[m.layout.value]
	if m.layout.isLong {
		heading = parseSeriesName(m.seriesName)
	}
	unit := table.ParseUnit(heading.Unit)
	switch {
	case scaledUnit.MatchString(heading.Name):
		return unit, fmt.Errorf("%s: the heading %.60q has a scale factor; convert its values to W, kW, mW, Wh or kWh", m.path, heading.Name)
	case isMeterDimension(unit.Dimension):
		return unit, nil
	case unit.Dimension != "" && !m.layout.isLong:
		_, err := m.rows.Conversion(m.layout.value, table.Power)
		return unit, err
	// The get_energy_usage response of a Tapo plug.
	case heading.Key == "currentpower" && m.rows.Columns.Has("today_runtime", "month_runtime", "today_energy", "month_energy"):
		return table.ParseUnit("mW"), nil
	case !isEnergyColumn(heading):
		m.defaultUnit = "W"
	case m.layout.isHistory:
		m.defaultUnit = "kWh"
	default:
		m.defaultUnit = "Wh"
	}
	return table.Conversion{}, nil
}

func (m *meterReader) convertToWatts() error {
	if m.layout.isHistory {
		if err := m.dropHourlyStatistics(); err != nil {
			return err
		}
		// An entity's name need not say that it is a counter.
		if !m.isUnitStated && m.dimension == table.Power && !isPowerColumn(parseSeriesName(m.seriesName)) && isCounter(m.readings) {
			m.dimension, m.defaultUnit = table.Energy, "kWh"
			for i := range m.readings {
				m.readings[i].Value *= 1000
			}
		}
	}
	if !m.isUnitStated && (m.layout.isHistory || m.dimension == table.Energy) {
		m.addNotice("unit", fmt.Sprintf("names no unit, and was read as %s; --unit changes that", m.defaultUnit))
	}
	switch {
	case m.dimension == table.Energy && (m.layout.isHistory || isCounter(m.readings)):
		m.readings = differentiateCounter(m.readings)
	case m.dimension == table.Energy:
		m.readings = convertIntervalEnergy(m.readings)
	case m.layout.isHistory:
		m.readings = holdValues(m.readings)
	}
	switch {
	case len(m.readings) == 0:
		return fmt.Errorf("%s: there are too few readings of energy to compute a power", m.path)
	case len(m.readings) > MaxLoadedSamples:
		return fmt.Errorf("%s: with each value held until the next, there are more than %d readings, which is the limit", m.path, MaxLoadedSamples)
	}
	return nil
}

// dropImpossiblePower turns impossible values into gaps, and returns an error if the unit is the likely cause.
func (m *meterReader) dropImpossiblePower() error {
	// Without a stated unit, a printer's power must peak above minPeakWatts and be mostly below maxTypicalWatts.
	const minPeakWatts, maxTypicalWatts = 3, 5000
	peak, aboveTypicalCount, aboveMaxCount, valueCount := 0.0, 0, 0, 0
	for i, reading := range m.readings {
		if math.IsNaN(reading.Value) {
			continue
		}
		if peak, valueCount = max(peak, reading.Value), valueCount+1; reading.Value > maxTypicalWatts {
			aboveTypicalCount++
		}
		if reading.Value > recording.MaxWatts {
			aboveMaxCount++
		}
		if !recording.IsPossiblePower(reading.Value) {
			m.lastTime, m.readings[i].Value = reading.Time, math.NaN()
			m.drop(impossibleValue, fmt.Errorf("%s has a power of %g W, outside the range %d to %d W", m.path, reading.Value, recording.MinWatts, recording.MaxWatts))
		}
	}
	m.lastTime = m.readings[len(m.readings)-1].Time
	if aboveMaxCount*2 > valueCount || !m.isUnitStated && (aboveTypicalCount*4 > valueCount || peak > 0 && peak < minPeakWatts) {
		return fmt.Errorf("%s: %.60q peaks at %g W, which is implausible for a printer; give its unit with --unit W, kW, mW, Wh or kWh",
			m.path, cmp.Or(strings.ReplaceAll(m.seriesName, seriesSeparator, " "), m.rows.Columns[m.layout.value].Name), peak)
	}
	return nil
}

// dropHourlyStatistics drops the hourly means that Home Assistant exports, unmarked, before the oldest state.
func (m *meterReader) dropHourlyStatistics() error {
	first := slices.IndexFunc(m.readings, func(reading Reading) bool { return math.Mod(reading.Time, 3600) != 0 })
	if first < 0 {
		return fmt.Errorf("%s: it holds only hourly statistics; export the days for which Home Assistant still has each state (ten by default)", m.path)
	}
	if first > 0 {
		m.addNotice("statistics", fmt.Sprintf("starts with hourly statistics, which were left out (rows: %d)", first))
	}
	m.readings = m.readings[first:]
	return nil
}

// holdValues repeats each value at the sensor's update period until the next, since Home Assistant
// stores only changes. A value that ends in an outage or after maxHoldSeconds leaves a gap.
func holdValues(changes []Reading) (readings []Reading) {
	const maxHoldSeconds = 600
	period := max(StepQuantile(changes, 0.25), 1)
	for i, change := range changes {
		readings = append(readings, change)
		if i+1 == len(changes) || math.IsNaN(changes[i+1].Value) || changes[i+1].Time-change.Time > maxHoldSeconds {
			continue
		}
		for at := change.Time + period; at < changes[i+1].Time-period/2 && len(readings) <= MaxLoadedSamples; at += period {
			readings = append(readings, Reading{at, change.Value})
		}
	}
	return readings
}
