package cli

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tellwatt/tellwatt/gcode"
	"github.com/tellwatt/tellwatt/internal/server/servertest"
	"github.com/tellwatt/tellwatt/internal/store"
	"github.com/tellwatt/tellwatt/internal/testenv"
)

const squareJob = "G28\nG1 Z0.2 F600\nG1 X10 E1\nG1 Y10 E2\nG1 X0 E3\nG1 Y0 E4\n"

func TestJobAddTakesItsNameFromTheSlicer(t *testing.T) {
	t.Setenv("TELLWATT_JOBS", t.TempDir())
	t.Setenv("SLIC3R_PP_OUTPUT_NAME", `C:\Users\me\bracket v2.gcode`)
	temporary := filepath.Join(t.TempDir(), ".4711.gcode.pp")
	if err := os.WriteFile(temporary, []byte(squareJob), 0o600); err != nil {
		t.Fatal(err)
	}
	added := tellwatt(t, "job", "add", temporary)
	stored, _ := os.ReadFile(strings.TrimSpace(added.stdout))
	if left, _ := os.ReadFile(temporary); added.code != 0 || string(stored) != squareJob || string(left) != squareJob {
		t.Fatalf("%+v", added)
	}
	if got := tellwatt(t, "job", "list"); !strings.Contains(got.stdout, "/bracket v2.gcode\n") {
		t.Errorf("%+v", got)
	}
	if tellwatt(t, "job", "remove", "bracket v2.gcode").code != 0 || tellwatt(t, "job", "list", "--json").stdout != "[]\n" {
		t.Error("the job was not removed")
	}
}

func TestTheCalibrationPrintGoesThroughPrusaSlicer(t *testing.T) {
	testenv.SkipUnlessLong(t)
	slicer := testenv.Program(t, "prusa-slicer")
	t.Chdir(t.TempDir())
	t.Setenv("TELLWATT_JOBS", "jobs")
	if err := exec.CommandContext(t.Context(), slicer, "--temperature", "213", "--save", "my profile.ini").Run(); err != nil {
		t.Fatal(err)
	}
	tellwatt(t, "doctor", "--calibration", "a; b.stl")
	added := tellwatt(t, "job", "add", "--profile", "my profile.ini", "a; b.stl")
	job, err := gcode.Open(strings.TrimSpace(added.stdout), gcode.Options{})
	if err != nil {
		t.Fatalf("%+v: %v", added, err)
	}
	if info := job.Info(); !strings.HasSuffix(added.stdout, "a; b.gcode\n") || info.Nozzle.Max != 213 || info.Seconds < 300 || info.Seconds > 1200 {
		t.Errorf("%s: %+v", added.stdout, info)
	}
	for expected, args := range map[string][]string{
		"--profile":     {"a; b.stl"},
		"did not slice": {"--profile", "absent.ini", "a; b.stl"},
		"no G-code":     {"a; b.stl", "--", "--info", "{model}", "--output", "{output}"},
	} {
		if got := tellwatt(t, append([]string{"job", "add"}, args...)...); got.code != exitError || !strings.Contains(got.stderr, expected) {
			t.Errorf("%q: %+v", args, got)
		}
	}
}

func TestJobAddUploadsToAServer(t *testing.T) {
	s := servertest.Start(t, servertest.Config(t))
	t.Chdir(t.TempDir())
	t.Setenv("SLIC3R_PP_OUTPUT_NAME", `C:\Users\me\nut & bolt.gcode`)
	testenv.Check(t, os.WriteFile(".1.gcode.pp", []byte(squareJob), 0o600))
	token := testenv.Must(s.Auth.CreateToken(t.Context(), "slicer", store.Jobs)).Secret
	for _, test := range []struct{ token, flag, value, expectedError string }{
		{"", "--server", s.URL, "TELLWATT_TOKEN"}, {"wrong", "--server", s.URL, "not a valid token"},
		{token, "--server", "server.example", "http://"}, {token, "--jobs", s.URL, "--server"}, {token, "--server", s.URL + "/", ""},
	} {
		t.Setenv("TELLWATT_TOKEN", test.token)
		if got := tellwatt(t, "job", "add", test.flag, test.value, ".1.gcode.pp"); (got.code == 0) != (test.expectedError == "") || !strings.Contains(got.stderr, test.expectedError) {
			t.Errorf("%s %s: %+v", test.flag, test.value, got)
		}
	}
	if trusted, files := testenv.Must(s.Hub.Jobs.List()), testenv.Must(os.ReadDir(".")); len(trusted) != 1 || trusted[0].Name != "nut & bolt.gcode" || len(files) != 1 {
		t.Errorf("trusted jobs %+v, local files %v", trusted, files)
	}
}
