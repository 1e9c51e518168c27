package jobs

import (
	"archive/zip"
	"bytes"
	"fmt"
	"strings"
	"testing"

	"github.com/tellwatt/tellwatt/device"
	"github.com/tellwatt/tellwatt/internal/testenv"
)

func TestRemainingTimeSelectsThePrusaMode(t *testing.T) {
	// Stealth mode takes 120 minutes instead of 100, and reaches each percentage one line later.
	var text strings.Builder
	for percent := range 101 {
		fmt.Fprintf(&text, "M73 P%d R%d\nM73 Q%[1]d S%[3]d\nG1 X%[1]d E1\n", percent, 100-percent, (100-percent)*12/10)
	}
	store := Open(t.TempDir())
	job := testenv.Must(store.Find(testenv.Must(store.Add("part.gcode", strings.NewReader(text.String()))).ID)).Job
	for remainingMinutes, expected := range map[int64]int{0: 151, 50: 151, 60: 152} {
		reading := device.NewPrinter()
		reading.Percent, reading.RemainingSeconds = 50, 60*remainingMinutes
		if line := testenv.Must(NewLocator(job, nil)).Line(reading); line != expected {
			t.Errorf("%d minutes remain: line %d, expected %d", remainingMinutes, line, expected)
		}
	}
}

func TestArchiveMatchesOnlyItsOwnPlate(t *testing.T) {
	var archive bytes.Buffer
	writer := zip.NewWriter(&archive)
	fmt.Fprint(testenv.Must(writer.Create("Metadata/plate_2.gcode")), "G28\nG1 X10 E1\n")
	testenv.Check(t, writer.Close())
	store := Open(t.TempDir())
	testenv.Must(store.Add("bracket.gcode.3mf", &archive))
	for file, expected := range map[string]bool{"bracket plate 2": true, "bracket plate 3": false} {
		if trusted := testenv.Must(store.Match(Claim{File: file})); (trusted != nil) != expected {
			t.Errorf("%s: got %+v", file, trusted)
		}
	}
}
