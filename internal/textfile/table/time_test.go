package table

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"
	_ "time/tzdata"

	"github.com/tellwatt/tellwatt/internal/testenv"
)

// readTimes returns the times of a table whose first column holds cells, and the count of bad rows.
func readTimes(format Format, cells ...string) (times []float64, badRowCount int, err error) {
	rows, err := NewReader("test", strings.NewReader("time;watts\n"+strings.Join(cells, ";1\n")+";1\n"), powerOptions(format))
	if err != nil {
		return nil, 0, err
	}
	rows.OnBadRow = func(error) { badRowCount++ }
	for timeline := rows.Timeline(0); timeline.Next(); {
		times = append(times, timeline.At)
	}
	return times, badRowCount, rows.Err()
}

func TestRepeatedHourFollowsRowOrder(t *testing.T) {
	berlin := testenv.Must(time.LoadLocation("Europe/Berlin"))
	const transition = 1792890000 // 2026-10-25 01:00:00 UTC
	for _, step := range []int{7, 600, 1800, 3600} {
		for _, layout := range []string{time.DateTime, time.DateTime + " MST"} {
			var cells []string
			var expected []float64
			for at := transition - 7200; at <= transition+7200; at += step {
				cells, expected = append(cells, time.Unix(int64(at), 0).In(berlin).Format(layout)), append(expected, float64(at))
			}
			for range 2 {
				if got, _, err := readTimes(Format{Zone: berlin}, cells...); err != nil || !slices.Equal(got, expected) {
					t.Errorf("every %d s from %s: got %d times, %v; expected %d", step, cells[0], len(got), err, len(expected))
				}
				slices.Reverse(cells)
			}
			if _, _, err := readTimes(Format{}, cells...); step == 7 && (err == nil || !strings.Contains(err.Error(), "--timezone")) {
				t.Errorf("%s without a zone: got %v, expected advice to give --timezone", cells[0], err)
			}
		}
	}
	if _, _, err := readTimes(Format{Zone: berlin}, "2026-10-25 02:59:50", "2026-10-25 03:00:00"); err == nil {
		t.Error("a table that starts in the repeated hour got a gap of one hour")
	}
}

func TestTimelineSkipsOutliers(t *testing.T) {
	for cells, expected := range map[string]string{
		"1 2 0 3 4":                   "[1 2 3 4] 1",
		"1 2 900 3 4 5":               "[1 2 3 4 5] 1",
		"1 2 900 901 3 4 5 6":         "[1 2 3 4 5 6] 2",
		"900 1 2 3 4":                 "[1 2 3 4] 1",
		"0 1e9 1000000001":            "[1e+09 1.000000001e+09] 1",
		"1 2 900 901 902":             "[1 2 900 901 902] 0",
		"5 4 900 3 2 1":               "[1 2 3 4 5] 1",
		"1 2 Total":                   "[1 2] 1",
		"23:59:59 00:00:00 00:00:01":  "[86399 86400 86401] 0",
		"20260301100005":              "[1.772359205e+09] 0",
		"1899-12-30T09:00:00 5 12:30": "[5] 2",
	} {
		if times, badRowCount, err := readTimes(Format{}, strings.Fields(cells)...); err != nil || fmt.Sprint(times, badRowCount) != expected {
			t.Errorf("%s: got %v, %d bad rows, %v; expected %s", cells, times, badRowCount, err, expected)
		}
	}
}

func TestLastingStepBackIsAnError(t *testing.T) {
	var cells []string
	for i := range 60 {
		cells = append(cells, fmt.Sprint(i%30))
	}
	if _, _, err := readTimes(Format{}, cells...); err == nil || !strings.Contains(err.Error(), "line 32") {
		t.Errorf("got %v, expected an error at line 32", err)
	}
}

func TestColumnsWithoutHeaderAreNumbered(t *testing.T) {
	rows := testenv.Must(NewReader("test", strings.NewReader("0.5,2,7\n0.6,2,8\n"), Options{IsHeader: func(c Columns) bool { return c.Has("3") }}))
	if !rows.Next() || rows.Text(rows.Columns.Matches("3")[0]) != "7" || rows.Line() != 1 {
		t.Errorf("got columns %v at line %d", rows.Columns, rows.Line())
	}
}
