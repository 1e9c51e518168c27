package cli

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestImport(t *testing.T) {
	directory := t.TempDir()
	meter, out := filepath.Join(directory, "plug.csv"), filepath.Join(directory, "print")
	if err := os.WriteFile(meter, []byte("time,watts\n2026-03-01 10:00:00,100\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	args := []string{"import", "-o", out, "--timezone", "Europe/Berlin", meter}
	got := tellwatt(t, args...)
	power, _ := os.ReadFile(filepath.Join(out, "power.csv"))
	if got.code != 0 || got.stdout != out+"\n" || !strings.Contains(string(power), "1772355600,100") {
		t.Errorf("%+v wrote %q", got, power)
	}
	if again := tellwatt(t, args...); again.code != 2 || !strings.Contains(again.stderr, "overwrites nothing") {
		t.Errorf("a second import: %+v", again)
	}
}
