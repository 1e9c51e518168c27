package robot

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
)

// restRadiusFraction is the fraction of the task's span within which an arm counts as standing still.
const restRadiusFraction = 0.005

// rest counts the rows for which the arm has stayed in one position.
type rest struct {
	Position []float64
	Rows     int
}

func (r *rest) add(axes []float64, span float64) {
	if len(r.Position) == len(axes) && floats.Distance(r.Position, axes, math.Inf(1)) <= restRadiusFraction*span {
		r.Rows = min(r.Rows+1, math.MaxInt32-1)
		return
	}
	r.Position, r.Rows = append(r.Position[:0], axes...), 0
}

// forEachRest calls back with the rows from and to which the arm stayed in each position.
func (t *Task) forEachRest(segment Series, found func(from, to int)) {
	var current rest
	from, span := 0, t.Range.Span()
	for row := range segment.Len() {
		if current.add(segment.Row(row)[:t.Feed.Axes()], span); current.Rows == 0 {
			found(from, row)
			from = row
		}
	}
	found(from, segment.Len())
}

// recurringRest allows half as much again as the longest rest that is not a rare one.
func (t *Task) recurringRest(segments []Series) int {
	const rare, minValue = 2, 3
	longest := make([]int, rare+1)
	for _, segment := range segments {
		t.forEachRest(segment, func(from, to int) {
			longest[0] = max(longest[0], to-from)
			slices.Sort(longest)
		})
	}
	return longest[0]*3/2 + minValue
}

// removeIdleRows cuts out the rests that are longer than the task's own.
func (t *Task) removeIdleRows(segments []Series) []Series {
	var working []Series
	for _, segment := range segments {
		start := 0
		t.forEachRest(segment, func(from, to int) {
			if to-from > t.Rest {
				working, start = append(working, segment.Slice(start, from)), to
			}
		})
		working = append(working, segment.Slice(start, segment.Len()))
	}
	return slices.DeleteFunc(working, func(s Series) bool { return s.Len() < 2 })
}
