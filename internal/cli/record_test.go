package cli

import (
	"bufio"
	"context"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tellwatt/tellwatt/device/devicetest"
	"github.com/tellwatt/tellwatt/device/fake"
	"github.com/tellwatt/tellwatt/internal/testenv"
	"github.com/tellwatt/tellwatt/recording/fileio"
)

// simDevices runs `sim devices` until the test ends, and returns the argument that names its URLs.
func simDevices(t *testing.T, count int, args ...string) string {
	reader, writer := io.Pipe()
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		defer writer.Close()
		Run(t.Context(), append([]string{"sim", "devices"}, args...), nil, writer, io.Discard)
	}()
	t.Cleanup(func() { <-stopped })
	urls := "# my printer\r\n"
	for lines := bufio.NewScanner(reader); count > 0 && lines.Scan(); count-- {
		urls += lines.Text() + "\r\n"
	}
	path := filepath.Join(t.TempDir(), "urls")
	if err := os.WriteFile(path, []byte(urls), 0o600); err != nil || count > 0 {
		t.Fatalf("%q: %v", urls, err)
	}
	return "@" + path
}

func TestRecordExitsCleanlyWhenInterrupted(t *testing.T) {
	testenv.SkipUnlessLong(t)
	devices, folder := simDevices(t, 2, "--wait", "0s", "pzem", "moonraker"), t.TempDir()
	ctx, interrupt := context.WithCancel(t.Context())
	var stdout, stderr strings.Builder
	code := make(chan int)
	go func() {
		code <- Run(ctx, []string{"record", "-o", folder, "--jobs", t.TempDir(), devices}, nil, &stdout, &stderr)
	}()
	testenv.WaitUntil(t, "power is recorded", func() bool {
		found, _ := filepath.Glob(filepath.Join(folder, "*-part", "power.csv"))
		text, _ := os.ReadFile(strings.Join(found, ""))
		return strings.Count(string(text), "\n") > 3
	})
	interrupt()
	exit := <-code
	run, err := fileio.Load(strings.TrimSpace(stdout.String()), fileio.Options{})
	if exit != 0 || err != nil || run.Job != nil || run.HostJob == nil || len(run.Samples) < 4 {
		t.Errorf("exit %d, %d samples: %v\n%s", exit, len(run.Samples), err, &stderr)
	}
	if !strings.Contains(stderr.String(), `No trusted job matches "part.gcode"`) || strings.Contains(stderr.String(), fake.Password) {
		t.Error(&stderr)
	}
}

func TestRecordAndDoctorReportAWrongPassword(t *testing.T) {
	machine := fake.NewMachine()
	machine.SetFault(fake.Refuse)
	url := devicetest.Serve(t, "shelly", machine)
	for code, command := range map[int][]string{exitError: {"record", "-o", t.TempDir()}, 1: {"doctor"}} {
		var got commandResult
		testenv.WaitUntil(t, "it is said in time", func() bool {
			got = tellwatt(t, append(command, "--jobs", t.TempDir(), "--duration", "200ms", url)...)
			return strings.Contains(got.stdout+got.stderr, "password or key was refused")
		})
		if got.code != code || strings.Contains(got.stdout+got.stderr, fake.Password) {
			t.Errorf("%+v", got)
		}
	}
}

func TestRecordRejectsInvalidArgumentsImmediately(t *testing.T) {
	t.Chdir(t.TempDir())
	for expected, args := range map[string][]string{
		"needs a power meter": {"record", "moonraker://127.0.0.1:1"},
		"no driver":           {"record", "http://127.0.0.1:1"},
		"absent.gcode":        {"record", "--jobs", "jobs", "--job", "absent.gcode", "shelly://127.0.0.1:1"},
		"one machine":         {"sim", "devices", "shelly", "rtde"},
		"no fake":             {"sim", "devices", "toaster"},
	} {
		if got := tellwatt(t, args...); got.code != exitError || !strings.Contains(got.stderr, expected) {
			t.Errorf("%q: %+v", args, got)
		}
	}
}
