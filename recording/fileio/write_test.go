package fileio_test

import (
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/tellwatt/tellwatt/gcode"
	"github.com/tellwatt/tellwatt/internal/testenv"
	"github.com/tellwatt/tellwatt/recording"
	"github.com/tellwatt/tellwatt/recording/fileio"
)

// Stored recordings and users' scripts depend on these exact bytes.
func TestWriterOutputMatchesGoldenText(t *testing.T) {
	const jobText = "G28\nG1 X10 E1 F600\n"
	job := testenv.Must(gcode.FromBytes([]byte(jobText), gcode.Options{}))
	claims := &recording.Claims{NozzleDuty: 0.4, BedDuty: 0.25, Fan: 1, SpeedFactor: 1.1, FlowFactor: 0.95, ZOffset: -0.05, Filament: 12.5, Excluded: []string{"A", "b, c"}}
	directory := t.TempDir()
	testenv.Check(t, fileio.Write(filepath.Join(directory, "print"), recording.Run{Kind: recording.Printer, Job: job, HostJob: job, Samples: []recording.Sample{
		{Time: 1772355600.25, Source: recording.Meter, Watts: 120.5},
		{Time: 1772355600.5, Source: recording.Host, Report: recording.Report{Line: 2, Nozzle: 209.8, NozzleTarget: 210, Bed: 60.1, BedTarget: 60, Claims: claims}},
		{Time: 1772355601, Source: recording.Host, State: recording.Finished, Report: recording.EmptyReport()},
		{Time: 1772355609},
	}}))
	layout := recording.Layout{Joints: 2, Position: true, Inputs: 1, Channels: []string{"weld, A"}}
	testenv.Check(t, fileio.Write(filepath.Join(directory, "arm.csv"), recording.Run{Kind: recording.Robot, Layout: layout, Samples: []recording.Sample{
		{Time: 0.008, Source: recording.Arm, State: recording.Running, Values: []float64{0.5, -1, 500, 0, 250.25, 1, 80}},
		{Time: 0.016, Source: recording.Arm, State: recording.Paused},
	}}))
	for name, expected := range map[string]string{
		"print/power.csv": "time,watts\n1772355600.25,120.5\n1772355609,\n",
		"print/printer.csv": "time,line,nozzle,nozzle_target,bed,bed_target,state,nozzle_duty,bed_duty,fan,speed_factor,flow_factor,z_offset,filament,excluded\n" +
			"1772355600.5,2,209.8,210,60.1,60,,0.4,0.25,1,1.1,0.95,-0.05,12.5,A;b%2C%20c\n1772355601,,,,,,finished,,,,,,,,\n",
		"print/job.gcode":  jobText,
		"print/host.gcode": jobText,
		"arm.csv":          "time,j1,j2,x,y,z,input,\"weld, A\",state\n0.008,0.5,-1,500,0,250.25,1,80,running\n0.016,,,,,,,,paused\n",
	} {
		if got := string(testenv.Must(os.ReadFile(filepath.Join(directory, name)))); got != expected {
			t.Errorf("%s: got\n%s\nexpected\n%s", name, got, expected)
		}
	}
}

func TestConfigRoundTrip(t *testing.T) {
	config := testenv.Must(gcode.ParseConfig(strings.NewReader("[printer]\nmax_accel: 8000\n[gcode_macro PRINT_START]\ngcode:\n  G28\n")))
	path := filepath.Join(t.TempDir(), "print")
	testenv.Check(t, fileio.Write(path, recording.Run{Kind: recording.Printer, Config: config, Samples: []recording.Sample{{Time: 1, Source: recording.Meter, Watts: 5}}}))
	if run, err := fileio.Load(path, fileio.Options{}); err != nil || !reflect.DeepEqual(run.Config, config) {
		t.Errorf("got %+v, %v; expected %+v", run.Config, err, config)
	}
}

func TestUnparsableConfigIsDroppedWithANotice(t *testing.T) {
	source := testenv.Must(fileio.Open(writeFiles(t, map[string]string{"power.csv": "time,watts\n1,5\n", "printer.cfg": "hello\n"}), fileio.Options{}))
	if run, err := source.Load(); err != nil || run.Config != nil || !strings.Contains(fmt.Sprint(source.Notices), "printer.cfg") {
		t.Errorf("got %+v, %v, notices %v", run.Config, err, source.Notices)
	}
}
