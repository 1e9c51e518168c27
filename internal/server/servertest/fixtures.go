package servertest

import (
	"archive/zip"
	"bytes"
	"fmt"
	"io"
	"os"
	"reflect"
	"slices"
	"sync"
	"testing"

	"github.com/tellwatt/tellwatt/detect"
	"github.com/tellwatt/tellwatt/gcode"
	"github.com/tellwatt/tellwatt/internal/hub/machines"
	"github.com/tellwatt/tellwatt/internal/hub/runs"
	"github.com/tellwatt/tellwatt/internal/store"
	"github.com/tellwatt/tellwatt/internal/store/datadir"
	"github.com/tellwatt/tellwatt/internal/testenv"
	"github.com/tellwatt/tellwatt/model"
	"github.com/tellwatt/tellwatt/recording"
	"github.com/tellwatt/tellwatt/recording/fileio"
	"github.com/tellwatt/tellwatt/sim/printsim"
	"github.com/tellwatt/tellwatt/sim/robotsim"
)

// The attacks of the simulated runs are ones that any method sees.
var (
	HotBed  = printsim.Attack{Kind: printsim.BedOffset, Size: 20, At: 200}
	OffPath = robotsim.Attack{Kind: robotsim.Offset, Size: 20}
)

// Print simulates a ten-minute print. The zero attack leaves it clean.
func Print(t testing.TB, seed uint64, attack printsim.Attack) recording.Run {
	recorded, err := printsim.Record(printsim.Config{Seed: seed, Start: 1.79e9 + float64(seed)*1e4, Attack: attack})
	testenv.Check(t, err)
	return recorded.Run
}

// Cycles simulates a robot's clean cycles, followed by some that are off the path.
func Cycles(t testing.TB, seed uint64, clean, altered int) recording.Run {
	script := robotsim.Script{Seed: seed, Start: 1.79e9 + float64(seed)*1e4, CleanCycles: clean}
	if altered > 0 {
		script.Attack, script.AttackCycles = OffPath, altered
	}
	recorded, err := robotsim.Record(script)
	testenv.Check(t, err)
	return recorded.Run
}

var modelCache struct {
	sync.Mutex
	files map[recording.Kind][]byte
}

// Model returns the file of a default model for Print or for Cycles. It is trained once in a process.
func Model(t testing.TB, kind recording.Kind) []byte {
	modelCache.Lock()
	defer modelCache.Unlock()
	if file := modelCache.files[kind]; file != nil {
		return file
	}
	runs := []recording.Run{Cycles(t, 1, 60, 0)}
	if kind == recording.Printer {
		runs = []recording.Run{Print(t, 1, printsim.Attack{}), Print(t, 2, printsim.Attack{}), Print(t, 3, printsim.Attack{})}
	}
	trained, err := model.Train(t.Context(), runs, model.Settings{})
	testenv.Check(t, err)
	if modelCache.files == nil {
		modelCache.files = map[recording.Kind][]byte{}
	}
	modelCache.files[kind], err = trained.Marshal()
	testenv.Check(t, err)
	return modelCache.files[kind]
}

// AddArmed adds a machine, and arms it with the Model of its kind.
func (c Client) AddArmed(spec store.MachineSpec) {
	c.T.Helper()
	added := Call[machines.Machine](c, "POST /machines", JSON(spec))
	uploaded := Call[store.Model](c, "POST /models", Model(c.T, added.Kind))
	c.Do("POST /machines/"+added.ID+"/arm", JSON(map[string]string{"model": uploaded.ID}))
}

// Download returns a run's recording, unpacked.
func (c Client) Download(run string) datadir.RunDirectory {
	c.T.Helper()
	data, directory := c.Do("GET /runs/"+run+"/recording", nil), c.T.TempDir()
	archive, err := zip.NewReader(bytes.NewReader(data), int64(len(data)))
	testenv.Check(c.T, err)
	testenv.Check(c.T, os.CopyFS(directory, archive))
	return datadir.RunDirectory(directory)
}

// AssertMatchesCheck fails the test unless a run's stored verdict and alerts are those that a check of its
// downloaded recording and model gives. It returns that recording.
func (c Client) AssertMatchesCheck(id string) recording.Run {
	c.T.Helper()
	run := Call[runs.Run](c, "GET /runs/"+id, nil)
	file, err := model.Unmarshal(c.Do("GET /models/"+run.Model+"/file", nil))
	testenv.Check(c.T, err)
	loaded, err := fileio.Load(c.Download(id).Recording(run.Header.Kind), fileio.Options{Channels: run.Header.Layout.Channels})
	testenv.Check(c.T, err)
	loaded.Independent = run.Header.Independent
	monitor, err := detect.NewMonitor(file.For(run.Machine), id, loaded.Header)
	testenv.Check(c.T, err)
	expected, err := monitor.Check(loaded.All())
	testenv.Check(c.T, err)
	got := []detect.Alert{}
	for _, alert := range run.Findings {
		if !alert.Carried && !alert.Superseded {
			got = append(got, alert.Alert)
		}
	}
	if !reflect.DeepEqual(got, expected.Alerts) || !reflect.DeepEqual(run.Assessment, &expected.Assessment) {
		c.T.Errorf("run %s\nstored %+v %+v\n check %+v %+v", id, run.Assessment, got, expected.Assessment, expected.Alerts)
	}
	return loaded
}

// PrintWithRaisedNozzle simulates a print whose operator raises the nozzle's target by 5 °C half-way.
// Its Job is the unchanged one.
func PrintWithRaisedNozzle(t testing.TB, config printsim.Config) recording.Run {
	recorded, err := printsim.Record(config)
	testenv.Check(t, err)
	trusted := recorded.Job
	lines := bytes.SplitAfter(testenv.Must(io.ReadAll(trusted.Text())), []byte("\n"))
	// The command replaces a comment, so that line numbers stay the same.
	index := len(lines)/2 + slices.IndexFunc(lines[len(lines)/2:], func(line []byte) bool { return bytes.HasPrefix(line, []byte(";TYPE")) })
	lines[index] = fmt.Appendf(nil, "M104 S%g\n", trusted.Info().Nozzle.Min+5)
	config.Job = testenv.Must(gcode.FromBytes(bytes.Join(lines, nil), gcode.Options{}))
	recorded, err = printsim.Record(config)
	testenv.Check(t, err)
	recorded.Job = trusted
	return recorded.Run
}
