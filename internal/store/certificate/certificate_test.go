package certificate

import (
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tellwatt/tellwatt/detect"
	"github.com/tellwatt/tellwatt/gcode"
	"github.com/tellwatt/tellwatt/internal/store/signing"
	"github.com/tellwatt/tellwatt/internal/testenv"
	"github.com/tellwatt/tellwatt/recording"
)

func TestPageShowsObjectsAndPausesWithoutGCode(t *testing.T) {
	job := testenv.Must(gcode.FromBytes([]byte("G28\nM83\nEXCLUDE_OBJECT_START NAME=nut\nG1 X9 E1\nEXCLUDE_OBJECT_END\n"+
		"EXCLUDE_OBJECT_START NAME=nut_2\nG1 X19 E1\nEXCLUDE_OBJECT_END\nEXCLUDE_OBJECT_START NAME=nut\nG1 X9 E1\n"), gcode.Options{}))
	newReport := func(time, nozzle float64, state recording.State) recording.Sample {
		return recording.Sample{Time: time, Source: recording.Host, State: state, Report: recording.Report{Nozzle: nozzle, Bed: math.NaN()}}
	}
	run := recording.Run{Samples: []recording.Sample{
		newReport(1, 20, recording.Running), newReport(100, 210, recording.Paused), newReport(200, 45, recording.Unannounced),
		newReport(340, 210, recording.Running), newReport(400, 30, recording.Finished),
	}}
	c := Certificate{Objects: testenv.Must(ListObjects(job)), Pauses: testenv.Must(ListPauses(run.All()))}
	c.Kind, c.Job, c.Verdict, c.NotChecked = recording.Printer, "hash", detect.Tampered, []string{"Extrusion was not checked."}
	c.Notices = []detect.Notice{{Kind: "exclude", Message: `The object "NUT_2" was excluded.`}}
	c.Alerts = []detect.Alert{{Cause: detect.Job, Line: 4, Message: `the trusted job has "G1 X9 E1"`}}
	key, path := testenv.Must(signing.EnsureKey(filepath.Join(t.TempDir(), "key.pem"))), filepath.Join(t.TempDir(), "page.html")
	page := string(testenv.Must(c.Sign(key)))
	for _, expected := range []string{
		`>nut</td><td class="tampered">`, `>nut_2</td><td class="inconclusive">excluded`, "for 4m0s. Lowest nozzle temperature 45 °C.</li>", "Extrusion was not checked.",
	} {
		if strings.Count(page, expected) != 1 {
			t.Errorf("expected %q once in:\n%s", expected, page)
		}
	}
	testenv.Check(t, os.WriteFile(path, []byte(page), 0o600))
	if record, _, err := key.Check(path); err != nil || strings.Contains(page+record.Alerts[0].Message, "G1") {
		t.Errorf("%+v, %v", record, err)
	}
}
