package fileio_test

import (
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/tellwatt/tellwatt/gcode"
	"github.com/tellwatt/tellwatt/internal/testenv"
	"github.com/tellwatt/tellwatt/recording"
	"github.com/tellwatt/tellwatt/recording/fileio"
)

func writeFiles(t *testing.T, files map[string]string) string {
	t.Helper()
	directory := t.TempDir()
	for name, content := range files {
		if err := os.WriteFile(filepath.Join(directory, name), []byte(content), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	return directory
}

func loadRobot(t *testing.T, content string, options fileio.Options) (recording.Run, error) {
	t.Helper()
	return fileio.Load(filepath.Join(writeFiles(t, map[string]string{"arm.csv": content}), "arm.csv"), options)
}

// formatRun renders a run by value, so that NaN compares equal and claims are dereferenced.
func formatRun(run recording.Run) string {
	text := fmt.Sprint(run.Layout)
	for _, sample := range run.Samples {
		if claims := sample.Report.Claims; claims != nil {
			text += fmt.Sprintf("%v%q", *claims, claims.Excluded)
		}
		sample.Report.Claims = nil
		text += fmt.Sprintln(sample)
	}
	return text
}

func TestWriteReadRoundTrip(t *testing.T) {
	job, err := gcode.FromBytes([]byte("G28\nG1 X10 E1 F600\n"), gcode.Options{})
	if err != nil {
		t.Fatal(err)
	}
	directory, runCount := t.TempDir(), 0
	number := rapid.Float64Range(-1e6, 1e6)
	optional := rapid.OneOf(number, rapid.Just(math.NaN()))
	rapid.Check(t, func(t *rapid.T) {
		run := recording.Run{Kind: recording.Printer, Job: job, HostJob: job}
		robot := rapid.Bool().Draw(t, "robot")
		if robot {
			run.Header = recording.Header{Kind: recording.Robot, Layout: recording.Layout{Joints: 2, Position: true, Inputs: 1, Channels: []string{"weld, A"}}}
		}
		now := 1.78e9
		for range rapid.IntRange(1, 20).Draw(t, "rows") {
			now += rapid.Float64Range(0.001, 10).Draw(t, "step")
			state := recording.State(rapid.IntRange(0, int(recording.Manual)).Draw(t, "state"))
			if robot {
				values := append(rapid.SliceOfN(number, 5, 5).Draw(t, "pose"), rapid.SliceOfN(optional, 2, 2).Draw(t, "signals")...)
				run.Samples = append(run.Samples, recording.Sample{Time: now, Source: recording.Arm, State: state, Values: values})
				continue
			}
			temperatures := rapid.SliceOfN(optional, 4, 4).Draw(t, "heat")
			report := recording.Report{Line: rapid.IntRange(1, 1e6).Draw(t, "line"), Nozzle: temperatures[0], NozzleTarget: temperatures[1], Bed: temperatures[2], BedTarget: temperatures[3]}
			if rapid.Bool().Draw(t, "claims") {
				fractions := rapid.SliceOfN(rapid.OneOf(rapid.Float64Range(0, 1), rapid.Just(math.NaN())), 5, 5).Draw(t, "fractions")
				report.Claims = &recording.Claims{
					NozzleDuty: fractions[0], BedDuty: fractions[1], Fan: fractions[2], SpeedFactor: fractions[3], FlowFactor: fractions[4],
					ZOffset: number.Draw(t, "offset"), Filament: optional.Draw(t, "filament"), Excluded: rapid.SliceOfN(rapid.StringN(1, 9, -1), 0, 3).Draw(t, "excluded"),
				}
			}
			run.Samples = append(run.Samples, recording.Sample{Time: now, Source: recording.Meter, Watts: rapid.Float64Range(recording.MinWatts, recording.MaxWatts).Draw(t, "watts")},
				recording.Sample{Time: now, Source: recording.Host, State: state, Report: report})
		}
		runCount++
		path := filepath.Join(directory, fmt.Sprint(runCount))
		if err := fileio.Write(path, run); err != nil {
			t.Fatal(err)
		}
		got, err := fileio.Load(path, fileio.Options{Channels: run.Layout.Channels})
		if err != nil || formatRun(got) != formatRun(run) {
			t.Fatalf("got %v, %v\nwant %v", got.Samples, err, run.Samples)
		}
		if !robot && (got.Job.SHA256() != job.SHA256() || got.HostJob.SHA256() != job.SHA256()) {
			t.Fatal("the job changed")
		}
		if fileio.Write(path, run) == nil {
			t.Fatal("a recording was overwritten")
		}
	})
}

func TestRobotColumns(t *testing.T) {
	for name, c := range map[string]struct {
		content  string
		options  fileio.Options
		expected string
	}{
		"no clock":        {"j1,j2\n1,2\n", fileio.Options{}, "1 [j1 j2] [1 2]"},
		"any order":       {"Z,J2,x,time,J1,y,note\n3,2,1,9,1,2,hi\n", fileio.Options{}, "9 [j1 j2 x y z] [1 2 1 2 3]"},
		"counted from 0":  {"t,q[0],q[1]\n9,1,2\n", fileio.Options{}, "9 [j1 j2] [1 2]"},
		"units":           {"Joint 1 (deg),x [m],y_m,z/cm\n180,1,2,3\n", fileio.Options{}, "1 [j1 x y z] [3.141592653589793 1000 2000 30]"},
		"switches":        {"j1,input,input2\n1,TRUE,off\n", fileio.Options{}, "1 [j1 input input2] [1 1 0]"},
		"mapped":          {"elbow,base\n2,1\n", fileio.Options{Columns: map[string]string{"j1": "base", "j2": "Elbow"}}, "1 [j1 j2] [1 2]"},
		"stored":          {"j1\n1\n", fileio.Options{Columns: map[string]string{"j1": "base"}, ColumnsOptional: true}, "1 [j1] [1]"},
		"channels alone":  {"time,Weld,grip\n9,2,\n", fileio.Options{Channels: []string{"weld", "grip"}}, "9 [weld grip] [2 NaN]"},
		"partial row":     {"j1,j2\n1,\n3,4\n", fileio.Options{}, "2 [j1 j2] [3 4]"},
		"a foreign state": {"j1,state\n1,17\n", fileio.Options{}, "1 [j1] [1]"},
	} {
		t.Run(name, func(t *testing.T) {
			run, err := loadRobot(t, c.content, c.options)
			if err != nil {
				t.Fatal(err)
			}
			if got := fmt.Sprint(run.Samples[0].Time, run.Layout.Names(), run.Samples[0].Values); got != c.expected {
				t.Errorf("got %s, expected %s", got, c.expected)
			}
		})
	}
}

func TestBadRobotRecordings(t *testing.T) {
	for expected, c := range map[string]struct {
		content string
		options fileio.Options
	}{
		"for j4 but none for j3":      {"j1,j2,j4\n1,2,3\n", fileio.Options{}},
		"no rows below the header":    {"j1,j2\n", fileio.Options{}},
		"too large":                   {"j1\n1e300\n", fileio.Options{}},
		`no column "elbow" to read`:   {"j1,j2\n1,2\n", fileio.Options{Columns: map[string]string{"j2": "elbow"}}},
		`"knee" is not a standard`:    {"j1\n1\n", fileio.Options{Columns: map[string]string{"knee": "j1"}}},
		`no column for the channel`:   {"j1\n1\n", fileio.Options{Channels: []string{"weld"}}},
		"would be read as two things": {"j1,j2\n1,2\n", fileio.Options{Columns: map[string]string{"j1": "j2"}}},
	} {
		if _, err := loadRobot(t, c.content, c.options); err == nil || !strings.Contains(err.Error(), expected) {
			t.Errorf("got %v, expected %q", err, expected)
		}
	}
}

func TestBadPrinterRecordings(t *testing.T) {
	const power = "time,watts\n10000,1\n20000,1\n"
	for expected, files := range map[string]map[string]string{
		"with power.csv in it": {"printer.csv": "time,line\n1,1\n"},
		"keep one":             {"power.csv": power, "Power.tsv": power},
		"differ by 1 h":        {"power.csv": power, "printer.csv": "time,line\n13601,1\n23598,2\n"},
		"job.gcode":            {"power.csv": power, "job.gcode": ""},
	} {
		if _, err := fileio.Load(writeFiles(t, files), fileio.Options{}); err == nil || !strings.Contains(err.Error(), expected) {
			t.Errorf("got %v, expected %q", err, expected)
		}
	}
}

func TestGapsAndTruncationAreNotErrors(t *testing.T) {
	source, err := fileio.Open(writeFiles(t, map[string]string{"POWER.CSV": "time,watts\n1,120.5\n2,unavailable\n3,\n4,121.5\n5,12"}), fileio.Options{})
	if err != nil {
		t.Fatal(err)
	}
	run, err := source.Load()
	if err != nil || !run.MeterOnly || len(run.Samples) != 2 || run.Samples[1].Watts != 121.5 {
		t.Fatalf("got %+v, %v", run, err)
	}
	if len(source.Notices) != 1 || !strings.Contains(source.Notices[0].Message, "cut off") {
		t.Errorf("notices: %v", source.Notices)
	}
}

func TestFinalTickIsStored(t *testing.T) {
	path := filepath.Join(t.TempDir(), "run")
	samples := []recording.Sample{{Time: 1, Source: recording.Meter, Watts: 5}, {Time: 2}, {Time: 9}}
	if err := fileio.Write(path, recording.Run{Kind: recording.Printer, Samples: samples}); err != nil {
		t.Fatal(err)
	}
	run, err := fileio.Load(path, fileio.Options{})
	if err != nil || run.MeterOnly || run.Samples[0].Watts != 5 {
		t.Fatalf("got %+v, %v", run, err)
	}
	if last := run.Samples[len(run.Samples)-1]; last.Source != recording.Tick || last.Time != 9 {
		t.Errorf("the run ends with %+v", last)
	}
}

func TestLiveReaderDoesNotReadAhead(t *testing.T) {
	text, feed := io.Pipe()
	defer feed.Close()
	go fmt.Fprint(feed, "time,j1\n7,0.5\n")
	source, err := fileio.ReadLive("pipe", text, fileio.Options{})
	if err != nil {
		t.Fatal(err)
	}
	for sample, err := range source.Samples() {
		if err != nil || sample.Time != 7 || sample.Values[0] != 0.5 {
			t.Errorf("got %+v, %v", sample, err)
		}
		return
	}
	t.Error("there was no sample")
}

func BenchmarkRead(b *testing.B) {
	random := rand.New(rand.NewPCG(1, 2))
	rounded := func(scale float64) float64 { return math.Round(random.NormFloat64()*scale) / scale }
	robot := recording.Run{Kind: recording.Robot, Layout: recording.Layout{Joints: 6}}
	printer := recording.Run{Kind: recording.Printer, MeterOnly: true}
	for i := range 200_000 {
		now := float64(1780000000000+int64(i)*8) / 1000
		robot.Samples = append(robot.Samples, recording.Sample{Time: now, Source: recording.Arm, Values: []float64{rounded(1e6), rounded(1e6), rounded(1e6), rounded(1e6), rounded(1e6), rounded(1e6)}})
		printer.Samples = append(printer.Samples, recording.Sample{Time: now, Source: recording.Meter, Watts: float64(random.IntN(3000)) / 10})
	}
	for name, run := range map[string]recording.Run{"robot": robot, "printer": printer} {
		b.Run(name, func(b *testing.B) {
			path := filepath.Join(b.TempDir(), "run")
			if err := fileio.Write(path, run); err != nil {
				b.Fatal(err)
			}
			tablePath := path
			if run.Kind == recording.Printer {
				tablePath = filepath.Join(path, "power.csv")
			}
			b.SetBytes(testenv.Must(os.Stat(tablePath)).Size())
			for b.Loop() {
				for _, err := range testenv.Must(fileio.Open(path, fileio.Options{})).Samples() {
					if err != nil {
						b.Fatal(err)
					}
				}
			}
		})
	}
}
