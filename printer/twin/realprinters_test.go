package twin_test

import (
	"encoding/json"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tellwatt/tellwatt/internal/testenv"
)

// The shared scoring script injects its own faults into prints from five real Klipper printers.
func TestRealPrinters(t *testing.T) {
	testenv.SkipUnlessLong(t)
	python, script := testenv.Program(t, "python3"), testenv.Shared(t, "tools", "score_printers.py")
	dataSets := testenv.Must(filepath.Glob(filepath.Join(testenv.Shared(t, "real-printers", "klipper"), "*", "runs.csv")))
	binary := filepath.Join(t.TempDir(), "tellwatt")
	testenv.Must(exec.CommandContext(t.Context(), "go", "build", "-o", binary, "../../cmd/tellwatt").Output())
	args := []string{script, binary}
	for _, path := range dataSets {
		args = append(args, filepath.Dir(path))
	}
	lines := strings.Split(strings.TrimSpace(string(testenv.Must(exec.CommandContext(t.Context(), python, args...).Output()))), "\n")
	t.Log(strings.Join(lines, "\n"))
	var totals map[string]float64
	if err := json.Unmarshal([]byte(lines[len(lines)-1]), &totals); err != nil {
		t.Fatal(err)
	}
	for key, minimum := range map[string]float64{
		"clean prints": 59, "operator changes caught": 8, "bed +1: caught": 20, "bed +2: caught": 22, "bed -2: caught": 21,
		"nozzle +10: caught": 20, "nozzle -10: caught": 20, "nozzle -20: caught": 22, "speed +5: caught": 22, "speed -5: caught": 21, "pause 10: caught": 22,
	} {
		if totals[key] < minimum {
			t.Errorf("%s is %g, expected at least %g", key, totals[key], minimum)
		}
	}
	for _, expected := range []string{"false alarms in 0 of", "errors 0", "inconclusive 0 of", "unfinished called clean 0"} {
		if !strings.Contains(strings.Join(lines, "\n"), expected) {
			t.Errorf("the scores do not say %q", expected)
		}
	}
}
