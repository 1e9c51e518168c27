package eval

import (
	"bytes"
	"encoding/csv"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/tellwatt/tellwatt/recording/fileio"
)

// WriteDataSet writes the labels, and each in-memory recording, into set.Dir.
func WriteDataSet(set *DataSet) error {
	formatTime := func(time float64) string { return strconv.FormatFloat(time, 'f', -1, 64) }
	runs := [][]string{{"recording", "label", "attack", "size", "onset"}}
	intervals := [][]string{{"recording", "start", "end"}}
	for _, c := range slices.Concat(set.Train, set.Test) {
		if c.Run != nil {
			if err := fileio.Write(set.path(c), *c.Run); err != nil {
				return err
			}
		}
		label, onset := "clean", ""
		if c.Tampered {
			label = "tampered"
		}
		if c.Onset != nil {
			onset = formatTime(*c.Onset)
		}
		runs = append(runs, []string{c.Name, label, c.Attack, c.Size, onset})
		for _, interval := range c.Intervals {
			intervals = append(intervals, []string{c.Name, formatTime(interval.Start), formatTime(interval.End)})
		}
	}
	if len(intervals) > 1 {
		if err := WriteTable(filepath.Join(set.Dir, intervalsFile), intervals); err != nil {
			return err
		}
	}
	return WriteTable(filepath.Join(set.Dir, runsFile), runs)
}

// WriteTable writes rows to a CSV file.
func WriteTable(path string, rows [][]string) error {
	var text bytes.Buffer
	if err := csv.NewWriter(&text).WriteAll(rows); err != nil {
		return err
	}
	return os.WriteFile(path, text.Bytes(), 0o644)
}
