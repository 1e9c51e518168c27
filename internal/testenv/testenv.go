// Package testenv finds what tests need from outside the repository. What is absent skips the test,
// or fails it when CI=true.
package testenv

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

// Root returns the repository's top directory.
func Root(t testing.TB) string {
	t.Helper()
	dir, err := os.Getwd()
	if err != nil {
		t.Fatal(err)
	}
	for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			return dir
		}
	}
	t.Fatal("the test does not run inside the repository")
	return ""
}

// Shared returns the path of a file or directory in the shared data beside the repository.
func Shared(t testing.TB, elements ...string) string {
	t.Helper()
	path := filepath.Join(Root(t), "..", "shared", filepath.Join(elements...))
	if _, err := os.Stat(path); err != nil {
		Absent(t, path)
	}
	return path
}

// Program returns the path of a program on PATH.
func Program(t testing.TB, name string) string {
	t.Helper()
	path, err := exec.LookPath(name)
	if err != nil {
		Absent(t, "the program "+name)
	}
	return path
}

// Python returns the path of a Python 3 that can import the module. Debian's packages serve only
// the system's own, which need not be the first on PATH.
func Python(t testing.TB, module string) string {
	t.Helper()
	for _, python := range []string{"python3", "/usr/bin/python3"} {
		if exec.CommandContext(t.Context(), python, "-c", "import "+module).Run() == nil {
			return python
		}
	}
	Absent(t, "the Python module "+module)
	return ""
}

// Absent ends a test that lacks something it needs.
func Absent(t testing.TB, what string) {
	t.Helper()
	if os.Getenv("CI") == "true" {
		t.Fatalf("%s is absent, and CI needs it", what)
	}
	t.Skipf("%s is absent", what)
}

// SkipUnlessLong skips an end-to-end or accuracy test unless TELLWATT_LONG_TESTS=1, which CI sets.
func SkipUnlessLong(t testing.TB) {
	t.Helper()
	if os.Getenv("TELLWATT_LONG_TESTS") != "1" {
		t.Skip("long test: set TELLWATT_LONG_TESTS=1 to run it")
	}
}
