package printer_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tellwatt/tellwatt/detect"
	"github.com/tellwatt/tellwatt/gcode"
	"github.com/tellwatt/tellwatt/printer"
	"github.com/tellwatt/tellwatt/recording"
)

const trustedText = "M104 S200\nG1 X10 Y0.5 E1 F600\nG1 X20 E2\n"

func job(t *testing.T, text string) *gcode.Job {
	t.Helper()
	job, err := gcode.FromBytes([]byte(text), gcode.Options{})
	if err != nil {
		t.Fatal(err)
	}
	return job
}

func TestSameWork(t *testing.T) {
	for _, host := range []string{
		trustedText,
		"\ufeff; hello\r\nM104 S200 ; heat\r\n\r\nG1 X10 Y0.5 E1 F600\r\nG1 X20 E2",
		"N1 m104 s200*99\nG01X10.0Y.50E1F600\nG1  X20\tE2\n",
		"EXCLUDE_OBJECT_DEFINE NAME=a\nM104 S200\nM73 P0\nM486 S0 ACup\nG1 X10 Y0.5 E1 F600\nM117 half\nG1 X20 E2\n",
	} {
		if d, err := printer.FirstDifference(job(t, trustedText), job(t, host)); d != nil || err != nil {
			t.Errorf("%q: %+v, %v", host, d, err)
		}
	}
}

func TestOtherWork(t *testing.T) {
	for _, c := range []struct{ old, replacement, expected string }{
		{"S200", "S202", `at line 1 the trusted job has "M104 S200", but the host's has "M104 S202".`},
		{"X10", "X1 0", "at line 2"},
		{"X10", "X100", "at line 2"},
		{"Y0.5", "Y-0.5", "at line 2"},
		{"Y0.5", "Y0.05", "at line 2"},
		{"G1 X20", ";G1 X20", `it ends where line 3 of the trusted job has "G1 X20 E2".`},
		{"G1 X20", "\nM221 S90\nG1 X20", `"M221 S90" (its line 4).`},
		{"G1 X20", "M486 S0 P0\nG1 X20", "M486"},
		{"G1 X20", "EXCLUDE_OBJECT NAME=a\nG1 X20", "EXCLUDE_OBJECT"},
		{"E2\n", "E2\nM104 S300\n", `it goes on with "M104 S300" (its line 4).`},
	} {
		host := strings.Replace(trustedText, c.old, c.replacement, 1)
		d, err := printer.FirstDifference(job(t, trustedText), job(t, host))
		if err != nil || d == nil || !strings.Contains(d.Alert().Message, c.expected) {
			t.Errorf("%q: %+v, %v", host, d, err)
		}
	}
}

type quiet struct{ detect.Detector }

func (quiet) Observe(*recording.Sample, *detect.Step) error { return nil }
func (quiet) MarshalBinary() ([]byte, error)                { return nil, nil }
func (quiet) UnmarshalBinary([]byte) error                  { return nil }

func (quiet) Coverage() detect.Coverage { return detect.Coverage{Share: 1} }

func TestAHostThatNeverSpokeIsNamed(t *testing.T) {
	for source, mute := range map[recording.Source]bool{recording.Meter: true, recording.Host: false} {
		detector, err := printer.WithJobCheck(recording.Header{}, quiet{})
		if err != nil || detector.Observe(&recording.Sample{Source: source}, &detect.Step{}) != nil {
			t.Fatal("the check failed", err)
		}
		if coverage := detector.Coverage(); coverage.Unsupported != mute || (len(coverage.NotChecked) > 0) != mute {
			t.Errorf("after a sample from source %d: %+v", source, coverage)
		}
	}
}

func TestJobAlertIsRaisedOnceAcrossRestarts(t *testing.T) {
	header := recording.Header{Job: job(t, trustedText), HostJob: job(t, "G1 X1\n")}
	var step detect.Step
	saved := []byte{0, 0}
	for time := range 3 {
		detector, err := printer.WithJobCheck(header, quiet{})
		if err != nil || detector.UnmarshalBinary(saved) != nil || detector.Observe(&recording.Sample{Time: float64(time + 5)}, &step) != nil {
			t.Fatal("the check failed", err)
		}
		saved, _ = detector.MarshalBinary()
	}
	if len(step.Alerts) != 1 || step.Alerts[0].Cause != detect.Job || step.Alerts[0].Since != 5 {
		t.Errorf("alerts: %+v", step.Alerts)
	}
}

func TestAlteredCommandsRaiseOneAlert(t *testing.T) {
	detector, _ := printer.WithJobCheck(recording.Header{Job: job(t, trustedText)}, quiet{})
	var step detect.Step
	for line, state := range []recording.State{recording.Running, recording.Unannounced, recording.Altered, recording.Altered} {
		if err := detector.Observe(&recording.Sample{State: state, Report: recording.Report{Line: line}}, &step); err != nil {
			t.Fatal(err)
		}
	}
	if len(step.Alerts) != 1 || step.Alerts[0].Cause != detect.Job || step.Alerts[0].Line != 2 {
		t.Errorf("alerts: %+v", step.Alerts)
	}
}

func ExampleFirstDifference() {
	trusted, _ := gcode.FromBytes([]byte("M104 S200\nG1 X10 E1\n"), gcode.Options{})
	host, _ := gcode.FromBytes([]byte("M104 S200 ; heat\nG1 X10 E0.8\n"), gcode.Options{})
	difference, _ := printer.FirstDifference(trusted, host)
	fmt.Println(difference.Alert().Message)
	// Output: The host's copy of the job differs: at line 2 the trusted job has "G1 X10 E1", but the host's has "G1 X10 E0.8".
}
