package table

import (
	"cmp"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// TimeNames are the common headings of a time column, in order of preference.
var TimeNames = []string{
	"time", "timestamp", "datetime", "unixtime", "unixtimestamp", "epoch", "ts", "t", "stamp", "seconds", "elapsed", "elapsedtime",
	"timeutc", "timestamputc", "datetimeutc", "utc", "localtime", "timeofday", "lastchanged", "lastupdated", "createdat", "millis",
	"zeit", "zeitstempel", "uhrzeit", "temps", "heure", "horodatage", "tiempo", "hora", "tempo", "tijd", "tid", "czas", "čas", "aika", "время", "时间", "時間", "時刻", "시간",
	"date", "datum", "fecha",
}

var (
	dateNames = []string{"date", "day", "datum", "fecha"}
	// A heading such as "Cumulative time" names a clock, but "Delta time" and "Runtime" do not.
	clockHeading    = regexp.MustCompile(`time$|timestamp|^datetime`)
	durationHeading = regexp.MustCompile(`delta|diff|interval|step|runtime|ontime|cycle|remaining`)
)

// ClockNames returns TimeNames, followed by the headings in c that name a clock in other words.
func (c Columns) ClockNames() []string {
	names := slices.Clip(TimeNames)
	for _, column := range c {
		if clockHeading.MatchString(column.Key) && !durationHeading.MatchString(column.Key) {
			names = append(names, column.Name)
		}
	}
	return names
}

const (
	secondsPerDay = 86400
	// unixEpochSerialDay is 1970-01-01 as a spreadsheet counts days, from 1899-12-30.
	unixEpochSerialDay = 25569
)

// Time returns the current row's cell in Unix seconds. The cell is a date and time, a time of day
// with or without a date column, or a number, whose unit comes from the heading or its magnitude.
func (r *Reader) Time(column int) (float64, error) {
	value, isPlain := ParseDecimal(r.cells[column], cmp.Or(r.decimalMarks[column], '.'))
	if !isPlain {
		if text := r.Text(column); strings.Contains(text, ":") || strings.Contains(text, "T") {
			return r.parseDateTime(column, text)
		}
		var err error
		if value, err = r.Number(column); err != nil {
			return 0, r.CellError(column, notATime)
		}
	}
	// No count of seconds is this large, so the magnitude of a Unix time identifies its unit.
	switch magnitude := math.Abs(value); {
	case magnitude > 1e17:
		return math.Round(value/1e3) / 1e6, nil
	case magnitude > 1e14:
		return value / 1e6, nil
	case magnitude > 1.97e13 && magnitude < 2.2e13: // digits such as 20260301100005
		return r.parseDateTime(column, strconv.FormatFloat(value, 'f', -1, 64))
	case magnitude > 1e11 && units[r.Columns[column].Unit].divisor <= 1e3:
		return value / 1e3, nil
	case r.dateColumn >= 0 && r.Columns[column].Unit == "":
		if days, err := r.Number(r.dateColumn); err == nil && IsSerialDay(days) && (column == r.dateColumn || value >= 0 && value < 1) {
			if column != r.dateColumn {
				days = math.Floor(days) + value
			}
			return r.parseDateTime(column, formatSerialDay(days))
		}
	}
	conversion, err := r.Conversion(column, Duration)
	return conversion.Apply(value), err
}

// IsSerialDay reports whether days could be a spreadsheet's date between 1982 and 2091.
func IsSerialDay(days float64) bool { return days > 30_000 && days < 70_000 }
