package api

import (
	"math"
	"strconv"

	"github.com/tellwatt/tellwatt/internal/textfile/table"
)

// scanPlainRows visits the rows of a body in which each has only "time" and then "values", as a robot's
// do at hundreds a second. General JSON decoding of those takes three times as long as their check.
// It returns false, perhaps after some visits, for any other body or if visit does.
func scanPlainRows(body []byte, visit func(*Sample) bool) bool {
	s, row := plainScanner{body}, Sample{}
	ok := s.skip(`{`) && s.skip(`"samples"`) && s.skip(`:`) && s.skip(`[`)
	for hasNext := true; ok && hasNext; hasNext = s.skip(`,`) {
		ok = s.readRow(&row) && visit(&row)
	}
	return ok && s.skip(`]`) && s.skip(`}`) && s.skip(``) && len(s.rest) == 0
}

type plainScanner struct{ rest []byte }

// skip consumes white space and then a token, if that is next.
func (s *plainScanner) skip(token string) bool {
	for len(s.rest) > 0 && (s.rest[0] == ' ' || s.rest[0] == '\n' || s.rest[0] == '\r' || s.rest[0] == '\t') {
		s.rest = s.rest[1:]
	}
	if len(s.rest) < len(token) || string(s.rest[:len(token)]) != token {
		return false
	}
	s.rest = s.rest[len(token):]
	return true
}

func (s *plainScanner) readRow(row *Sample) (ok bool) {
	if !s.skip(`{`) || !s.skip(`"time"`) || !s.skip(`:`) {
		return false
	}
	row.Time, ok = s.readNumber()
	ok, row.Values = ok && s.skip(`,`) && s.skip(`"values"`) && s.skip(`:`) && s.skip(`[`), row.Values[:0]
	for hasNext := true; ok && hasNext; hasNext = s.skip(`,`) {
		var value float64
		if value, ok = s.readNumber(); !ok && s.skip(`null`) {
			value, ok = math.NaN(), true
		}
		row.Values = append(row.Values, value)
	}
	return ok && s.skip(`]`) && s.skip(`}`)
}

// readNumber consumes only white space if it fails. Unlike JSON, it allows the likes of "01" and ".5".
func (s *plainScanner) readNumber() (float64, bool) {
	s.skip(``)
	size := 0
	for size < len(s.rest) && (s.rest[size] >= '-' && s.rest[size] <= '9' || s.rest[size]|0x20 == 'e' || s.rest[size] == '+') {
		size++
	}
	text := s.rest[:size]
	value, ok := table.ParseDecimal(text, '.')
	if !ok {
		var err error
		if value, err = strconv.ParseFloat(string(text), 64); err != nil {
			return 0, false
		}
	}
	s.rest = s.rest[size:]
	return value, true
}
