package fileio_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tellwatt/tellwatt/recording"
	"github.com/tellwatt/tellwatt/recording/fileio"
)

// loadReports reads a printer.csv beside three meter readings, which must all survive.
func loadReports(t *testing.T, content string) (reports []recording.Report, notices string) {
	t.Helper()
	source, err := fileio.Open(writeFiles(t, map[string]string{"power.csv": "time,watts\n10000,1\n10005,1\n10010,1\n", "printer.csv": content}), fileio.Options{})
	if err != nil {
		t.Fatal(err)
	}
	run, err := source.Load()
	if err != nil {
		t.Fatal(err)
	}
	readingCount := 0
	for _, sample := range run.Samples {
		if sample.Source == recording.Meter {
			readingCount++
		}
		if sample.Source == recording.Host {
			reports = append(reports, sample.Report)
		}
	}
	if readingCount != 3 {
		t.Errorf("got %d meter readings, expected 3", readingCount)
	}
	return reports, fmt.Sprint(source.Notices)
}

func TestClaimColumnsConvertUnits(t *testing.T) {
	reports, notices := loadReports(t, "time,line,nozzle_duty (%),bed_duty,Fan %,speed_factor,filament [m],excluded\n10000,1,50,0.25,100,110 %,1.5,a b; 50%\n10001,2,,,,,,\n")
	const expected = "{0.5 0.25 1 1.1 NaN NaN 1500 [a b 50%]}"
	if got := fmt.Sprint(*reports[0].Claims); got != expected || reports[1].Claims != nil || notices != "[]" {
		t.Errorf("got %s, then %v, notices %s; expected %s, then nil", got, reports[1].Claims, notices, expected)
	}
}

func TestMalformedClaimsAreDroppedWithANotice(t *testing.T) {
	for row, expected := range map[string]string{
		"10002,2.5,,,":     `printer.csv line 4: "2.5" in column "line" is not a line number`,
		"10002,-1,,,":      "is not a line number",
		"10002,,NaN,,":     "is not a finite number",
		"10002,,-Inf,,":    "is not a finite number",
		"10002,,hot,,":     "is not a finite number",
		"10002,,1e300,,":   "too large",
		"10002,,,1.5,":     "outside the range 0 to 1",
		"10002,,,,melting": "is not a state",
		"9000,7,,,":        "steps back in time",
		"soon,7,,,":        "is not a time",
		"10002,7,,,,8":     "the row has 6 cells",
	} {
		reports, notices := loadReports(t, "time,line,bed,bed_duty,state\n10000,1,,,\n10001,2,,,\n"+row+"\n10003,3,,,\n10004,4,,,\n")
		if len(reports) != 4 || reports[3].Line != 4 || !strings.Contains(notices, expected) {
			t.Errorf("row %q: got %v, notices %s; expected 4 reports and %q", row, reports, notices, expected)
		}
	}
}

func TestUnusableReportsDoNotEndTheCheck(t *testing.T) {
	for content, expected := range map[string]string{
		"time,line\n":                       "no rows",
		"time,line\n501,1\n502,2\n":         "do not overlap",
		"time,line\n10000,1\n1e30,2\n":      "left out",
		"time,line\n10000,1\n10001,\"2\n":   "never closed",
		"time,line,fan (V)\n10000,1,12.0\n": "The column was left out",
	} {
		if _, notices := loadReports(t, content); !strings.Contains(notices, expected) {
			t.Errorf("%q: got notices %s, expected %q", content, notices, expected)
		}
	}
}
