package demo

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"
)

func install(dir, content string) error {
	folder, err := openFolder(dir)
	if err != nil {
		return err
	}
	return folder.install(fstest.MapFS{"a.html": {Data: []byte(content)}, "printer/power.csv": {Data: []byte(content)}})
}

func put(t *testing.T, path, content string) {
	t.Helper()
	if err := os.WriteFile(path, []byte(content), 0o644); err != nil {
		t.Fatal(err)
	}
}

func expect(t *testing.T, path, expected string) {
	t.Helper()
	if got, err := os.ReadFile(path); string(got) != expected {
		t.Errorf("%s holds %q, want %q: %v", path, got, expected, err)
	}
}

func TestOnlyTheDemosOwnFilesAreReplaced(t *testing.T) {
	dir := t.TempDir()
	page, power, notes := filepath.Join(dir, "a.html"), filepath.Join(dir, "printer", "power.csv"), filepath.Join(dir, "notes.txt")
	put(t, notes, "mine")
	for _, content := range []string{"first", "second"} {
		if err := install(dir, content); err != nil {
			t.Fatal(err)
		}
		expect(t, power, content)
	}
	put(t, power, "edited")
	if err := install(dir, "third"); err == nil || !strings.Contains(err.Error(), power) {
		t.Errorf("got %v", err)
	}
	expect(t, notes, "mine")
	expect(t, power, "edited")
	expect(t, page, "second")
}

func TestAUsersFileInTheWayStopsTheDemo(t *testing.T) {
	for _, name := range []string{"a.html", "printer", manifestName} {
		dir := t.TempDir()
		put(t, filepath.Join(dir, name), "{}")
		if err := install(dir, "demo"); err == nil || !strings.Contains(err.Error(), name) {
			t.Errorf("%s: got %v", name, err)
		}
		expect(t, filepath.Join(dir, name), "{}")
	}
}
