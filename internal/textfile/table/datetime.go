package table

import (
	"cmp"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"
)

const dayFirst, monthFirst = "dmy", "mdy"

const notATime = "is not a time (use Unix seconds, or a date and time such as 2026-03-01 10:00:05)"

var (
	dateLayouts = []string{
		"2006-1-2", "2006/1/2", "2006.1.2", "20060102", "2.1.2006", "2.1.06", "2 Jan 2006", "2-Jan-2006", "2-Jan-06", "2 January 2006",
		"Jan 2, 2006", "Jan 2 2006", "January 2, 2006", "Mon, 2 Jan 2006", "Mon Jan 2 2006",
	}
	dateLayoutsByOrder = map[string][]string{
		dayFirst:   {"2/1/2006", "2-1-2006", "2/1/06"},
		monthFirst: {"1/2/2006", "1-2-2006", "1/2/06"},
	}
	orderDependentDate = regexp.MustCompile(`^(\d\d?)[/-](\d\d?)[/-]\d\d(\d\d)?\b`)
	compactDateTime    = regexp.MustCompile(`^(\d{8})T?(\d\d)(\d\d)(\d\d)`)
	zoneOffset         = regexp.MustCompile(`^(?:Z$|UTC$|GMT$|(?:UTC|GMT)? ?([-+])(\d\d?):?(\d\d)?(?: .*)?$)`)
	// yearZero is the Unix time of the date that time.Parse assumes for a time of day.
	yearZero      = time.Date(0, 1, 1, 0, 0, 0, 0, time.UTC).Unix()
	zoneInHeading = regexp.MustCompile(`(?:UTC|GMT)(?: ?[-+][\d:]+)?`)
)

// dateTimeState holds the last date and zone parsed, which most rows repeat, and the last times.
type dateTimeState struct {
	dateText, zoneText string
	midnight           float64
	offsetSeconds      float64
	// heading is the time column's, and zone the zone for its cells that name none.
	heading string
	zone    *time.Location

	previous, step float64
	// isGuess is set while the table has only had times in an hour that occurs twice.
	isGuess bool
}

// parseDateTime parses the date, the time of day and the zone of text separately.
func (r *Reader) parseDateTime(column int, text string) (float64, error) {
	date, clock, zone := splitDateTime(text)
	if r.dateColumn >= 0 && r.dateColumn != column && (date == "" || strings.Contains(date, "1899") || strings.Contains(date, "1900")) {
		// A spreadsheet may write the time with its epoch's date, and the date with midnight or as a day number.
		if date, _, _ = splitDateTime(r.Text(r.dateColumn)); date == "" {
			return 0, r.CellError(column, "has no date")
		} else if days, isPlain := ParseDecimal(r.cells[r.dateColumn], '.'); isPlain && IsSerialDay(days) {
			date, _, _ = splitDateTime(formatSerialDay(days))
		}
	}
	seconds, zone, ok := parseClock(clock, zone)
	// Without a date, 12:30 could be minutes and seconds.
	if !ok || date == "" && strings.Count(clock, ":") < 2 {
		return 0, r.CellError(column, notATime)
	}
	state := &r.dateTime
	if date == "" {
		state.previous = seconds + secondsPerDay*math.Round(max(state.previous-seconds, 0)/secondsPerDay)
		return state.previous, nil
	}
	if date != state.dateText {
		if err := r.parseDate(column, date); err != nil {
			return 0, err
		}
	}
	instant, err := r.applyZone(column, state.midnight+seconds, zone)
	if err != nil {
		return 0, err
	}
	if state.previous != 0 && instant != state.previous {
		state.step = instant - state.previous
	}
	state.previous = instant
	return math.Round(instant*1e6) / 1e6, nil
}

// splitDateTime splits text around its time of day. The suffix holds AM or PM, and the zone.
func splitDateTime(text string) (date, clock, suffix string) {
	colon := strings.IndexByte(text, ':')
	if colon < 0 || colon > len("20060102T1504") && text[len("20060102")] == 'T' {
		text = compactDateTime.ReplaceAllString(text, "$1 $2:$3:$4")
		if colon = strings.IndexByte(text, ':'); colon < 0 {
			return text, "", ""
		}
	}
	start, end := colon, colon
	for start > 0 && isDigit(text[start-1]) {
		start--
	}
	for end < len(text) && (isDigit(text[end]) || text[end] == ':' || text[end] == '.' || text[end] == ',') {
		end++
	}
	date = strings.TrimRightFunc(text[:start], func(r rune) bool { return r == ' ' || r == 'T' || r == ',' || r == '_' })
	return date, text[start:end], strings.TrimSpace(text[end:])
}

func isDigit(b byte) bool { return b-'0' <= 9 }

// parseClock returns the seconds since midnight, and the part of suffix that follows AM or PM.
func parseClock(clock, suffix string) (seconds float64, zone string, ok bool) {
	layout := "15:04:05"
	if len(suffix) >= 2 && (strings.EqualFold(suffix[:2], "AM") || strings.EqualFold(suffix[:2], "PM")) {
		layout, clock, suffix = "3:04:05PM", clock+strings.ToUpper(suffix[:2]), strings.TrimSpace(suffix[2:])
	}
	if strings.Count(clock, ":") == 1 {
		layout = strings.Replace(layout, ":05", "", 1)
	}
	parsed, err := time.Parse(layout, clock)
	return float64(parsed.Unix()-yearZero) + float64(parsed.Nanosecond())/1e9, suffix, err == nil
}

func (r *Reader) parseDate(column int, date string) error {
	r.format.DateOrder = cmp.Or(r.format.DateOrder, inferDateOrder(date))
	layouts := dateLayouts
	if orderDependentDate.MatchString(date) {
		if layouts = dateLayoutsByOrder[r.format.DateOrder]; layouts == nil {
			return r.ambiguityError(column, "could have its day or its month first; say which with --date-order dmy or --date-order mdy")
		}
	}
	for _, layout := range layouts {
		if midnight, err := time.Parse(layout, date); err == nil && midnight.Year() >= 1970 {
			r.dateTime.dateText, r.dateTime.midnight = date, float64(midnight.Unix())
			return nil
		}
	}
	return r.CellError(column, notATime)
}

// inferDateOrder returns the order that a date such as 25/01/2026 proves, or "".
func inferDateOrder(text string) string {
	if parts := orderDependentDate.FindStringSubmatch(text); parts != nil {
		for i, order := range []string{dayFirst, monthFirst} {
			if number, _ := strconv.Atoi(parts[i+1]); number > 12 {
				return order
			}
		}
	}
	return ""
}

// parseZoneOffset parses Z, UTC, GMT or a numeric offset into seconds east of UTC.
func parseZoneOffset(text string) (seconds int, ok bool) {
	parts := zoneOffset.FindStringSubmatch(text)
	if parts == nil {
		return 0, false
	}
	hours, _ := strconv.Atoi(parts[1] + parts[2])
	minutes, _ := strconv.Atoi(parts[1] + parts[3])
	return hours*3600 + minutes*60, true
}

// applyZone converts a wall-clock time, counted as if it were UTC, to Unix seconds.
func (r *Reader) applyZone(column int, wall float64, zone string) (float64, error) {
	state := &r.dateTime
	if zone != "" {
		if zone != state.zoneText {
			offset, ok := parseZoneOffset(zone)
			if !ok {
				return r.applyLocalZone(column, wall, zone)
			}
			state.zoneText, state.offsetSeconds = zone, float64(offset)
		}
		return wall - state.offsetSeconds, nil
	}
	return r.applyLocalZone(column, wall, "")
}

// applyLocalZone uses the zone of the heading, or else of the Format. A time that occurs twice, as
// daylight saving time ends, is resolved by abbreviation or else by the preceding rows.
func (r *Reader) applyLocalZone(column int, wall float64, abbreviation string) (float64, error) {
	state := &r.dateTime
	if heading := r.Columns[column].Name; state.zone == nil || state.heading != heading {
		state.heading, state.zone = heading, cmp.Or(r.format.Zone, time.UTC)
		if offset, ok := parseZoneOffset(zoneInHeading.FindString(heading)); ok {
			state.zone = time.FixedZone("", offset)
		}
	}
	earlier, later, ok := ResolveLocalTime(wall, state.zone, abbreviation)
	switch {
	case !ok:
		return 0, r.ambiguityError(column, "is not a time in the zone "+state.zone.String()+"; name its zone with --timezone")
	case earlier == later && state.isGuess && earlier-state.previous > 3600:
		return 0, r.ambiguityError(column, "follows times in the hour that occurs twice as daylight saving time ends; export them with a zone offset")
	case earlier == later || state.previous == 0:
		state.isGuess = earlier != later
		return earlier, nil
	}
	cost := func(instant float64) float64 {
		// A large step against the table's direction costs more than any gap.
		const jitterSeconds = 60
		if step := instant - state.previous; step*cmp.Or(state.step, 1) < 0 && math.Abs(step) > jitterSeconds {
			return secondsPerDay + math.Abs(step)
		}
		return math.Abs(instant - state.previous - state.step)
	}
	if cost(later) < cost(earlier) {
		state.isGuess = false
		return later, nil
	}
	return earlier, nil
}

// ResolveLocalTime returns the Unix times at which zone's clocks show wall, which is counted as if
// it were UTC. They differ only in a repeated hour. It reports false if the zone skips that time,
// or does not then use abbreviation, which may be empty.
func ResolveLocalTime(wall float64, zone *time.Location, abbreviation string) (earlier, later float64, ok bool) {
	lookUp := func(instant float64) (string, float64) {
		name, offset := time.Unix(int64(math.Floor(instant)), 0).In(zone).Zone()
		return name, float64(offset)
	}
	_, offsetBefore := lookUp(wall - secondsPerDay)
	_, offsetAfter := lookUp(wall + secondsPerDay)
	if offsetBefore == offsetAfter && abbreviation == "" {
		return wall - offsetBefore, wall - offsetBefore, true
	}
	for _, offset := range []float64{offsetBefore, offsetAfter} {
		if name, actual := lookUp(wall - offset); actual == offset && (abbreviation == "" || abbreviation == name) {
			if later = wall - offset; !ok {
				earlier, ok = later, true
			}
		}
	}
	return earlier, later, ok
}

// formatSerialDay formats a spreadsheet's day number to the millisecond, which is its precision.
func formatSerialDay(days float64) string {
	return time.UnixMilli(int64(math.Round((days - unixEpochSerialDay) * secondsPerDay * 1e3))).UTC().Format("2006-01-02 15:04:05.000")
}
