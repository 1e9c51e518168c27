package cli

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/tellwatt/tellwatt/internal/testenv"
)

func TestDemoCommandsReproduceItsResults(t *testing.T) {
	testenv.SkipUnlessLong(t)
	t.Chdir(t.TempDir())
	demo := tellwatt(t, "demo")
	if demo.code != 0 {
		t.Fatalf("%+v", demo)
	}
	t.Chdir("tellwatt-demo")
	var codes []int
	for line := range strings.Lines(demo.stdout) {
		if page, ok := strings.CutPrefix(strings.TrimSpace(line), "tellwatt-demo"); ok {
			if _, err := os.Stat("." + page); err != nil {
				t.Error(err)
			}
		}
		if command, ok := strings.CutPrefix(line, "  tellwatt "); ok {
			got := tellwatt(t, strings.Fields(command)...)
			codes = append(codes, got.code)
			if collapseSpaces := func(text string) string { return strings.Join(strings.Fields(text), " ") }; strings.HasPrefix(command, "check") &&
				!strings.Contains(collapseSpaces(demo.stdout), collapseSpaces(got.stdout)) {
				t.Errorf("%s says\n%s\nand the demo said\n%s", command, got.stdout, demo.stdout)
			}
		}
	}
	// Each machine is trained, found clean, and found tampered.
	if !slices.Equal(codes, []int{0, 0, 1, 0, 0, 1}) {
		t.Errorf("the commands exit with %v after\n%s", codes, demo.stdout)
	}
	if again := tellwatt(t, "demo", "."); again.code != 0 {
		t.Errorf("%+v", again)
	}
}
