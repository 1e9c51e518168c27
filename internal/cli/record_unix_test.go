//go:build unix

package cli

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tellwatt/tellwatt/internal/testenv"
	"github.com/tellwatt/tellwatt/recording/fileio"
)

// recordProcess returns `record stdin://` as a process of its own, after a shell command such as ulimit.
// It is this test again, which the variable turns into the command.
func recordProcess(t *testing.T, limit string) (process *exec.Cmd, rowsIn func() int) {
	if folder := os.Getenv("TELLWATT_TEST_RECORD"); folder != "" {
		os.Exit(Run(t.Context(), []string{"record", "-o", folder, "stdin://"}, os.Stdin, os.Stdout, os.Stderr))
	}
	folder := t.TempDir()
	process = exec.CommandContext(t.Context(), "sh", "-c", limit+`; exec "$0" -test.run="^$1\$"`, os.Args[0], t.Name())
	process.Env = append(os.Environ(), "TELLWATT_TEST_RECORD="+folder)
	return process, func() (count int) {
		found, _ := filepath.Glob(filepath.Join(folder, "*.csv"))
		run, _ := fileio.Load(strings.Join(found, ""), fileio.Options{})
		for _, sample := range run.Samples {
			if sample.Values != nil {
				if count++; sample.Values[0] != float64(count)+0.123456 {
					t.Fatalf("row %d reads %v", count, sample.Values)
				}
			}
		}
		return count
	}
}

func trackerRows(count int) string {
	rows := []byte("time,j1\n")
	for row := 1; row <= count; row++ {
		rows = fmt.Appendf(rows, "%.3f,%d.123456\n", float64(row)*0.002, row)
	}
	return string(rows)
}

func TestRecordEndsWithItsInput(t *testing.T) {
	testenv.SkipUnlessLong(t)
	process, rowsIn := recordProcess(t, ":")
	process.Stdin = strings.NewReader(trackerRows(100_000))
	if output, err := process.CombinedOutput(); err != nil || rowsIn() != 100_000 {
		t.Errorf("%d rows: %v\n%s", rowsIn(), err, output)
	}
}

// No later sample comes to push the last ones out, so they must be flushed by time alone.
func TestARecordingSurvivesKill9(t *testing.T) {
	process, rowsIn := recordProcess(t, ":")
	input, err := process.StdinPipe()
	if err != nil || process.Start() != nil {
		t.Fatal("the process did not start", err)
	}
	if _, err := io.WriteString(input, trackerRows(1000)); err != nil {
		t.Fatal(err)
	}
	testenv.WaitUntil(t, "every row is in the file", func() bool { return rowsIn() == 1000 })
	_ = process.Process.Kill()
	if _ = process.Wait(); rowsIn() != 1000 {
		t.Errorf("%d rows are left", rowsIn())
	}
}

func TestARecordingSurvivesAFullDisk(t *testing.T) {
	process, rowsIn := recordProcess(t, "ulimit -f 100")
	process.Stdin = strings.NewReader(trackerRows(100_000))
	output, _ := process.CombinedOutput()
	if process.ProcessState.ExitCode() != exitError || !strings.Contains(string(output), "can be read up to here") || rowsIn() < 1500 {
		t.Errorf("%d rows, %v\n%s", rowsIn(), process.ProcessState, output)
	}
}
