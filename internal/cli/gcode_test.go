package cli

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestGCode(t *testing.T) {
	path := filepath.Join(t.TempDir(), "job.gcode")
	if err := os.WriteFile(path, []byte("M104 S200\nM83\nG90\nG1 X10 E1 F600\nG1 X20 E2"), 0o600); err != nil {
		t.Fatal(err)
	}
	config := filepath.Join(t.TempDir(), "printer.cfg")
	if err := os.WriteFile(config, []byte("[printer]\nmax_velocity: 2\nmax_accel: 1000\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	for flags, expectedTexts := range map[string][]string{
		"--json":                    {`"commands": 5`, `"layers": 1`, `"filament_mm": 2,`, `"path_mm": 20,`, `"seconds": 2.0`},
		"--json --flavor klipper":   {`"filament_mm": 3,`},
		"--json --config " + config: {`"filament_mm": 3,`, `"seconds": 10.0`},
		"":                          {"2.0 mm", "lines 4 to 5 of 5", "200 °C"},
	} {
		actual := tellwatt(t, append([]string{"gcode", path}, strings.Fields(flags)...)...)
		for _, expected := range expectedTexts {
			if actual.code != 0 || !strings.Contains(actual.stdout, expected) {
				t.Errorf("%s lacks %s: %+v", flags, expected, actual)
			}
		}
	}
	if actual := tellwatt(t, "gcode", "--flavor", "mint", path); actual.code != 2 || !strings.Contains(actual.stderr, "klipper") {
		t.Errorf("an unknown flavour: %+v", actual)
	}
}
