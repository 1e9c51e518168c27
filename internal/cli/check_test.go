package cli

import (
	"encoding/json"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/tellwatt/tellwatt/detect"
	"github.com/tellwatt/tellwatt/eval"
	"github.com/tellwatt/tellwatt/internal/testenv"
	"github.com/tellwatt/tellwatt/recording/fileio"
	"github.com/tellwatt/tellwatt/sim/printsim"
	"github.com/tellwatt/tellwatt/sim/robotsim"
)

// modelFixture caches the files of setUpModels, so that training runs once.
var modelFixture = fstest.MapFS{}

// setUpModels changes to a new directory with a clean "print" and "arm.csv", and a model of each.
func setUpModels(t *testing.T) {
	t.Helper()
	t.Chdir(t.TempDir())
	if len(modelFixture) > 0 {
		testenv.Check(t, os.CopyFS(".", modelFixture))
		return
	}
	printRun, err := printsim.Record(printsim.Config{Seed: 1})
	testenv.Check(t, err)
	testenv.Check(t, fileio.Write("print", printRun.Run))
	robotRun, err := robotsim.Record(robotsim.Script{CleanCycles: 30})
	testenv.Check(t, err)
	testenv.Check(t, fileio.Write("arm.csv", robotRun.Run))
	mustRun(t, "train", "-o", "printer.model", "print")
	mustRun(t, "train", "-o", "robot.model", "arm.csv")
	for _, path := range append(testenv.Must(fs.Glob(os.DirFS("."), "print/*")), "arm.csv", "printer.model", "robot.model") {
		modelFixture[path] = &fstest.MapFile{Data: testenv.Must(os.ReadFile(path))}
	}
}

func mustRun(t testing.TB, args ...string) string {
	t.Helper()
	got := tellwatt(t, args...)
	if got.code != 0 {
		t.Fatalf("%v: %+v", args, got)
	}
	return got.stdout
}

// writeEditedCopy writes an edited copy of a file.
func writeEditedCopy(t *testing.T, from, to string, edit func(lines []string) []string) {
	t.Helper()
	text, err := os.ReadFile(from)
	testenv.Check(t, err)
	testenv.Check(t, os.MkdirAll(filepath.Dir(to), 0o755))
	testenv.Check(t, os.WriteFile(to, []byte(strings.Join(edit(strings.Split(string(text), "\n")), "\n")), 0o644))
}

func keepFirstLines(count int) func([]string) []string {
	return func(lines []string) []string { return append(lines[:count], "") }
}

func TestBadInputExitsTwoWithTheCause(t *testing.T) {
	setUpModels(t)
	writeEditedCopy(t, "arm.csv", "empty.csv", keepFirstLines(0))
	writeEditedCopy(t, "arm.csv", "short.csv", keepFirstLines(12))
	writeEditedCopy(t, "arm.csv", "back.csv", func(l []string) []string { return slices.Concat(l[:51], l[1:]) })
	writeEditedCopy(t, "arm.csv", "nan.csv", func(l []string) []string { l[9] = strings.Split(l[9], ",")[0] + ",NaN,0,0,0,0,0"; return l })
	writeEditedCopy(t, "robot.model", "cut.model", func(l []string) []string { return []string{l[0][:len(l[0])/2]} })
	writeEditedCopy(t, "robot.model", "new.model", func(l []string) []string { return []string{strings.Replace(l[0], `"format":`, `"format":9`, 1)} })
	writeEditedCopy(t, "robot.model", "kept.model", slices.Clone)
	testenv.Check(t, os.CopyFS("cutjob", os.DirFS("print")))
	writeEditedCopy(t, "print/job.gcode", "cutjob/job.gcode", func(l []string) []string { return l[:len(l)/2] })

	for line, expected := range map[string]string{
		"check -m robot.model absent.csv":                   "absent.csv",
		"check -m robot.model empty.csv":                    "empty.csv: the file is empty",
		"check -m robot.model back.csv":                     "back.csv line 52",
		"check -m robot.model nan.csv":                      `nan.csv line 10: "NaN"`,
		"check -m robot.model print":                        "the model is for a robot, but this recording is of a printer",
		"check -m cut.model arm.csv":                        "cut.model: the model is cut off",
		"check -m new.model arm.csv":                        "newer",
		"check -m arm.csv arm.csv":                          "not a tellwatt model",
		"check -m printer.model cutjob":                     "cutjob",
		"check -m robot.model --report robot.model arm.csv": "would destroy an input",
		"check -m robot.model --machine nobody arm.csv":     "no adaptation",
		"check -m robot.model":                              "needs one recording",
		"train -o kept.model short.csv":                     "short.csv",
		"train -o kept.model arm.csv print":                 "print: this recording is of a printer",
		"train -o kept.model --method twin arm.csv":         "there are: cycle",
		"train -o kept.model --robot nobody arm.csv":        "motoman-mh5",
		"train -o kept.model --from printer.model arm.csv":  "model for a printer",
		"train -o nan.csv arm.csv":                          "would destroy an input",
		"eval print":                                        "runs.csv",
	} {
		if got := tellwatt(t, strings.Fields(line)...); got.code != exitError || got.stdout != "" || !strings.Contains(got.stderr, expected) {
			t.Errorf("%s: got %+v, expected %q", line, got, expected)
		}
	}
	mustRun(t, "check", "-m", "kept.model", "arm.csv")
}

func TestCheckPrintsVerdictAndSetsExitCode(t *testing.T) {
	setUpModels(t)
	tampered, err := printsim.Record(printsim.Config{Seed: 2, Attack: printsim.Attack{Kind: printsim.BedOffset, Size: 10, At: 300}})
	testenv.Check(t, err)
	testenv.Check(t, fileio.Write("tampered", tampered.Run))
	writeEditedCopy(t, "arm.csv", "short.csv", keepFirstLines(12))
	for _, c := range []struct {
		line    string
		code    int
		verdict detect.Verdict
		source  detect.Feed
	}{
		{"-m printer.model print", 0, detect.Clean, ""},
		{"-m printer.model tampered", 1, detect.Tampered, ""},
		{"-m robot.model --source independent arm.csv", 0, detect.Clean, detect.Independent},
		{"-m robot.model short.csv", 3, detect.Inconclusive, detect.Controller},
	} {
		got := tellwatt(t, strings.Fields("check --json --report out.html "+c.line)...)
		var result detect.Result
		testenv.Check(t, json.Unmarshal([]byte(got.stdout), &result))
		if got.code != c.code || result.Verdict != c.verdict || result.Source != c.source || strings.Contains(got.stdout, "null") {
			t.Errorf("%s: %+v", c.line, got)
		}
		if page, err := os.ReadFile("out.html"); err != nil || !strings.Contains(string(page), "<h1>"+string(c.verdict)) {
			t.Errorf("%s: the report lacks its verdict (%v)", c.line, err)
		}
	}
}

func TestModelStoresColumnsAndMachines(t *testing.T) {
	testenv.SkipUnlessLong(t)
	setUpModels(t)
	writeEditedCopy(t, "arm.csv", "named.csv", func(l []string) []string { l[0] = strings.Replace(l[0], "j1", "base", 1); return l })
	mustRun(t, "train", "-o", "named.model", "--column", "j1=base", "named.csv")
	mustRun(t, "check", "-m", "named.model", "named.csv")
	mustRun(t, "check", "-m", "named.model", "arm.csv")

	setup, err := printsim.NewSetup("marlin", 7)
	testenv.Check(t, err)
	other, err := printsim.Record(printsim.Config{Setup: setup, Seed: 3})
	testenv.Check(t, err)
	testenv.Check(t, fileio.Write("other", other.Run))
	mustRun(t, "train", "-o", "printer.model", "--from", "printer.model", "--machine", "second", "other")
	mustRun(t, "check", "-m", "printer.model", "--machine", "second", "other")
	mustRun(t, "check", "-m", "printer.model", "print")
}

func TestEvalOnTheRealRobots(t *testing.T) {
	testenv.SkipUnlessLong(t)
	for _, c := range []struct {
		set             string
		flags           []string
		tampered, clean int
	}{{"mh5", []string{"--robot", "motoman-mh5"}, 18, 1}, {"cell", nil, 3, 3}} {
		curves := t.TempDir()
		var printed struct{ Methods []eval.Scores }
		testenv.Check(t, json.Unmarshal([]byte(mustRun(t, append([]string{"eval", "--json", "--curves", curves, testenv.Shared(t, "robots", c.set)}, c.flags...)...)), &printed))
		s := printed.Methods[0]
		if s.Method != "cycle" || s.TP != c.tampered || s.TN != c.clean || s.FP+s.FN+s.Inconclusive != 0 || len(s.Runs) != c.tampered+c.clean {
			t.Errorf("%s: %+v, %d inconclusive", c.set, s.Confusion, s.Inconclusive)
		}
		if _, err := os.Stat(filepath.Join(curves, "per-cycle.svg")); err != nil {
			t.Error(err)
		}
	}
}
