package timing

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/tellwatt/tellwatt/detect"
)

// exclusions follows the objects that are no longer printed.
type exclusions struct {
	// Objects lists them, and Lines the line from which each is left out.
	Objects, Lines []int
	// Visited lists the latest spans in which the host reported a line.
	Visited []int
	// VisitTime is when the last of them was entered.
	VisitTime float64
}

// visit takes a new line. An excluded object that is printed again has layers missing.
func (e *exclusions) visit(timeline *Timeline, mark Mark, step *detect.Step) {
	const maxVisited = 16
	knot := timeline.knotOf(mark.Line)
	index, _ := slices.BinarySearchFunc(timeline.spans, knot, func(s span, knot int) int { return cmp.Compare(s.to, knot) })
	// A line at either end of a span may be reported although its moves are skipped.
	if index == len(timeline.spans) || knot <= timeline.spans[index].from+1 || knot >= timeline.spans[index].to-1 {
		return
	}
	if !slices.Contains(e.Visited, index) {
		e.Visited, e.VisitTime = append(e.Visited[max(0, len(e.Visited)-maxVisited):], index), mark.Time
	}
	// Skipped lines are read at once, so a span that lasts is being printed.
	span := timeline.spans[index]
	if position := slices.Index(e.Objects, span.object); position >= 0 && int(timeline.knots[span.from].line) > e.Lines[position] && mark.Time-e.VisitTime > max(stallSeconds, (span.end-span.start)/3) {
		step.Alerts = append(step.Alerts, newAlert(mark, detect.Timing, 0, "", fmt.Sprintf("The object %q was skipped and is now printed again, so it has layers missing.", timeline.objects[span.object])))
	}
}

// getSeconds returns the plan time that excluded objects have in an interval or in the queue after
// it. A host may not report exclusions, so lost time that an unvisited object accounts for excludes it.
func (e *exclusions) getSeconds(timeline *Timeline, in *interval, lost float64, step *detect.Step) (seconds float64) {
	// Leaving an object out also changes the travel around it.
	const travelSeconds = 1
	if len(timeline.objects) < 2 || len(e.Objects) == 0 && lost < travelSeconds {
		return 0
	}
	first, _ := slices.BinarySearchFunc(timeline.spans, in.from.PlanTime, func(s span, time float64) int { return cmp.Compare(s.end, time) })
	var skipped span
	for index := first; index < len(timeline.spans) && timeline.spans[index].start <= timeline.EndOf(in.to.LastLine); index++ {
		span := timeline.spans[index]
		if slices.Contains(e.Objects, span.object) {
			seconds += span.end - span.start + travelSeconds
		} else if !slices.Contains(e.Visited, index) && span.end <= timeline.EndOf(in.to.LastLine) && span.end-span.start > skipped.end-skipped.start {
			skipped = span
		}
	}
	duration := skipped.end - skipped.start
	if unexplained := lost - seconds; unexplained >= travelSeconds && duration > 0 && unexplained <= duration+travelSeconds && e.add(timeline, skipped.object, in.to.LastLine) {
		seconds += duration + travelSeconds
		step.Notices = append(step.Notices, detect.Notice{Time: in.to.Time, Kind: "exclude", Message: fmt.Sprintf(
			"The progress skips the object %q, as if it was excluded. It is not certified.", timeline.objects[skipped.object])})
	}
	return seconds
}

// add excludes an object. It reports false for the last one, without which nothing is printed.
func (e *exclusions) add(timeline *Timeline, object, line int) bool {
	if slices.Contains(e.Objects, object) || len(e.Objects)+1 >= len(timeline.objects) {
		return false
	}
	e.Objects, e.Lines = append(e.Objects, object), append(e.Lines, line)
	return true
}

// Exclude takes the host's claim that an object is excluded. Klipper reports names in upper case.
func (t *Tracker) Exclude(name string, time float64, step *detect.Step) {
	object := slices.IndexFunc(t.timeline.objects, func(label string) bool { return strings.EqualFold(label, name) })
	if object >= 0 && t.Test.Excluded.add(t.timeline, object, t.NextLine()) {
		step.Notices = append(step.Notices, detect.Notice{Time: time, Kind: "exclude", Message: fmt.Sprintf("The object %q was excluded. It is not certified.", t.timeline.objects[object])})
	}
}

// ExcludedNames returns the names of the excluded objects.
func (t *Tracker) ExcludedNames() (names []string) {
	for _, object := range t.Test.Excluded.Objects {
		names = append(names, t.timeline.objects[object])
	}
	return names
}
