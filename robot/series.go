package robot

import (
	"math"
	"math/rand/v2"
	"slices"
)

// maxValue bounds what a feed or a stored model can bring into the arithmetic.
const maxValue = 1e9

// Series is rows at even steps of time. Each holds the axes, then the external signals.
type Series struct {
	Width  int       `json:"width"`
	Values []float64 `json:"values"`
}

// Len returns the number of rows.
func (s Series) Len() int { return len(s.Values) / s.Width }

// Row returns one row, without copying.
func (s Series) Row(index int) []float64 { return s.Values[index*s.Width : (index+1)*s.Width] }

// Slice returns the rows from one index up to another, without copying.
func (s Series) Slice(from, to int) Series {
	return Series{s.Width, s.Values[from*s.Width : to*s.Width]}
}

// Last returns the last rows, or all if there are fewer.
func (s Series) Last(rows int) Series { return s.Slice(max(s.Len()-rows, 0), s.Len()) }

// Column appends one value of every row to a slice.
func (s Series) Column(to []float64, column int) []float64 {
	for at := column; at < len(s.Values); at += s.Width {
		to = append(to, s.Values[at])
	}
	return to
}

// IsValid reports whether a stored series has whole rows of this width, and usable values.
func (s Series) IsValid(width int) bool {
	return s.Width == width && len(s.Values)%width == 0 && IsBounded(s.Values...)
}

// IsBounded reports whether stored values are small enough to compute with.
func IsBounded(values ...float64) bool {
	return !slices.ContainsFunc(values, func(value float64) bool { return !(math.Abs(value) <= maxValue) })
}

// Sample returns at most a number of rows, in order, one from each equal part of the segments. Their
// offsets in the parts are irregular, since an even stride could meet the same few phases of every cycle.
func Sample(segments []Series, rows int) Series {
	sample, random := Series{Width: segments[0].Width}, rand.New(rand.NewPCG(0, 0))
	total, passed := int64(Rows(segments)), 0
	parts := min(int64(rows), total)
	for part := range parts {
		from, to := int(part*total/parts), int((part+1)*total/parts)
		row := from + random.IntN(to-from)
		for row >= passed+segments[0].Len() {
			passed, segments = passed+segments[0].Len(), segments[1:]
		}
		sample.Values = append(sample.Values, segments[0].Row(row-passed)...)
	}
	return sample
}

// Rows returns the number of rows in all the segments.
func Rows(segments []Series) int {
	total := 0
	for _, segment := range segments {
		total += segment.Len()
	}
	return total
}

// History is the latest rows of a run, since it last started or resumed.
type History struct {
	Series
	// Count is the number of rows since then, of which Series holds the last.
	Count int64
	// PredictorState is the predictor's own. It is saved with the rows, and emptied with them.
	PredictorState []float64
}

func (h *History) add(row []float64, memory int) {
	if h.Len() >= 2*memory {
		h.Values = h.Values[:copy(h.Values, h.Last(memory).Values)]
	}
	h.Values = append(h.Values, row...)
	h.Count++
}
