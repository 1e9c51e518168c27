// Package eval scores methods on a labelled data set. It is the only package that reads labels,
// and it uses them only to score.
package eval

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tellwatt/tellwatt/internal/textfile/table"
	"github.com/tellwatt/tellwatt/recording"
	"github.com/tellwatt/tellwatt/recording/fileio"
)

const (
	runsFile       = "runs.csv"
	intervalsFile  = "intervals.csv"
	trainDirectory = "train"
)

// DataSet is recordings to learn from, and recordings to score.
type DataSet struct {
	// Dir is the directory that the cases' names are relative to.
	Dir         string
	Options     fileio.Options
	Train, Test []Case
}

// Case is one recording and its labels.
type Case struct {
	// Name is the recording's path within the data set, with forward slashes.
	Name string
	// Run, if set, is the recording itself, and no file is read.
	Run          *recording.Run
	Tampered     bool
	Attack, Size string
	// Onset is when the attack starts. Nil means the start of the recording.
	Onset *float64
	// Intervals holds the periods of an intermittent attack.
	Intervals []Interval
}

// Interval is a time interval on a recording's clock.
type Interval struct{ Start, End float64 }

// altered reports whether the interval from start to end overlaps an attack.
func (c Case) altered(start, end float64) bool {
	if len(c.Intervals) == 0 {
		return c.Tampered && end >= c.onset()
	}
	next, _ := slices.BinarySearchFunc(c.Intervals, start, func(i Interval, t float64) int { return cmp.Compare(i.End, t) })
	return next < len(c.Intervals) && c.Intervals[next].Start <= end
}

func (c Case) onset() float64 {
	if c.Onset == nil {
		return math.Inf(-1)
	}
	return *c.Onset
}

func (s *DataSet) path(c Case) string {
	if filepath.IsAbs(c.Name) {
		return c.Name
	}
	return filepath.Join(s.Dir, filepath.FromSlash(c.Name))
}

// ReadDataSet reads dir's runs.csv and its optional intervals.csv. options apply to its recordings.
func ReadDataSet(dir string, options fileio.Options) (*DataSet, error) {
	set := &DataSet{Dir: dir, Options: options}
	if err := set.readTable(runsFile, []string{"recording", "label"}, set.readRun); err != nil {
		return nil, err
	}
	if err := set.readTable(intervalsFile, []string{"recording", "start", "end"}, set.readInterval); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	if len(set.Train) == 0 {
		entries, _ := os.ReadDir(filepath.Join(dir, trainDirectory))
		for _, entry := range entries {
			set.Train = append(set.Train, Case{Name: path.Join(trainDirectory, entry.Name())})
		}
	}
	if len(set.Train) == 0 || len(set.Test) == 0 {
		return nil, fmt.Errorf("%s: a data set needs recordings under train/ to learn from, and others to score", filepath.Join(dir, runsFile))
	}
	// This is the order of a shell's glob, so that eval and train give the same model.
	slices.SortFunc(set.Train, func(a, b Case) int { return strings.Compare(a.Name, b.Name) })
	for i := range set.Test {
		set.Test[i].Intervals = mergeIntervals(set.Test[i].Intervals)
	}
	return set, nil
}

func (s *DataSet) readTable(name string, required []string, readRow func(row) error) error {
	rows, err := table.Open(filepath.Join(s.Dir, name), table.Options{
		Zone: s.Options.Zone, DateOrder: s.Options.DateOrder, Decimal: s.Options.Decimal,
		ExpectedColumns: strings.Join(required, ", "),
		IsHeader: func(columns table.Columns) bool {
			return !slices.ContainsFunc(required, func(name string) bool { return !columns.Has(name) })
		},
		HandWritten: true,
	})
	if err != nil {
		return err
	}
	defer rows.Close()
	for rows.Next() {
		if err := readRow(row{rows}); err != nil {
			return err
		}
	}
	return rows.Err()
}

// row reads the cells of a table of labels by their column's name.
type row struct{ *table.Reader }

func (r row) column(name string) int { return append(r.Columns.Matches(name), -1)[0] }

func (r row) text(name string) string { return r.Text(r.column(name)) }

func (r row) recording() string { return path.Clean(strings.ReplaceAll(r.text("recording"), `\`, "/")) }

func (s *DataSet) readRun(r row) error {
	c := Case{Name: r.recording(), Attack: r.text("attack"), Size: r.text("size")}
	if c.Name == "." {
		return r.LineError(errors.New("the row names no recording"))
	}
	if strings.HasPrefix(c.Name, trainDirectory+"/") {
		s.Train = append(s.Train, Case{Name: c.Name})
		return nil
	}
	label := strings.ToLower(r.text("label"))
	if c.Tampered = label == "tampered"; !c.Tampered && label != "clean" {
		return r.CellError(r.column("label"), "is neither clean nor tampered")
	}
	if r.text("onset") != "" {
		onset, err := r.Time(r.column("onset"))
		if err != nil {
			return err
		}
		c.Onset = &onset
	}
	s.Test = append(s.Test, c)
	return nil
}

func (s *DataSet) readInterval(r row) error {
	start, startErr := r.Time(r.column("start"))
	end, endErr := r.Time(r.column("end"))
	if err := cmp.Or(startErr, endErr); err != nil {
		return err
	}
	name := r.recording()
	i := slices.IndexFunc(s.Test, func(c Case) bool { return c.Name == name })
	switch {
	case i < 0:
		return r.CellError(r.column("recording"), "is not a scored recording in "+runsFile)
	case end < start:
		return r.LineError(errors.New("the interval ends before it starts"))
	}
	s.Test[i].Intervals = append(s.Test[i].Intervals, Interval{start, end})
	return nil
}

// mergeIntervals sorts intervals and joins those that overlap.
func mergeIntervals(intervals []Interval) []Interval {
	slices.SortFunc(intervals, func(a, b Interval) int { return cmp.Compare(a.Start, b.Start) })
	var merged []Interval
	for _, interval := range intervals {
		if last := len(merged) - 1; last >= 0 && interval.Start <= merged[last].End {
			merged[last].End = max(merged[last].End, interval.End)
		} else {
			merged = append(merged, interval)
		}
	}
	return merged
}
