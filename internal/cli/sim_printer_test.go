package cli

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tellwatt/tellwatt/eval"
	"github.com/tellwatt/tellwatt/internal/testenv"
	"github.com/tellwatt/tellwatt/recording/fileio"
	"github.com/tellwatt/tellwatt/sim/printsim"
)

func TestSimPrinterWritesADataSetOnce(t *testing.T) {
	testenv.SkipUnlessLong(t)
	dir := filepath.Join(t.TempDir(), "suite")
	if actual := tellwatt(t, "sim", "printer", "--setup", "klipper", "-o", dir); actual.code != 0 {
		t.Fatalf("%+v", actual)
	}
	set, err := eval.ReadDataSet(dir, fileio.Options{})
	if err != nil {
		t.Fatal(err)
	}
	attacks := map[string]bool{}
	for _, c := range set.Test {
		if c.Tampered && c.Onset != nil {
			attacks[c.Attack] = true
		}
	}
	if runs, err := set.LoadTraining(t.Context()); err != nil || len(runs) != 9 || len(attacks) != len(printsim.AttackKinds()) {
		t.Errorf("%d training runs, attacks %v: %v", len(runs), attacks, err)
	}
	if actual := tellwatt(t, "sim", "printer", "-o", dir); actual.code != exitError || !strings.Contains(actual.stderr, "not empty") {
		t.Errorf("%+v", actual)
	}
}

func TestSimPrinterPrintsAGivenJob(t *testing.T) {
	first, second := t.TempDir(), t.TempDir()
	tellwatt(t, "sim", "printer", "--set", "one", "--shape", "vase", "-o", first)
	actual := tellwatt(t, "sim", "printer", "--set", "one", "--job", filepath.Join(first, "job.gcode"), "--attack", "flow", "-o", second)
	if run, err := fileio.Load(second, fileio.Options{}); err != nil || run.Job == nil || !strings.Contains(actual.stdout, "attack begins") {
		t.Errorf("%+v: %v", actual, err)
	}
}

func TestSimPrinterRefusesBadFlagsAndWritesNothing(t *testing.T) {
	for flags, cause := range map[string]string{
		"--set month": "suite, week or one", "--setup prusa": "marlin", "--attack speed": "needs --set one",
		"--set week --hours NaN": "--hours", "--set one --size 3": "need --attack", "--set one --attack melt": "not an attack",
		"--set one --attack speed --size -100": "from -90", "--set one --attack speed --at 9999": "over before",
		"--set one --minutes 1e9": "minutes", "--set one --material wood": "not a material",
	} {
		dir := t.TempDir()
		actual := tellwatt(t, append([]string{"sim", "printer", "-o", dir}, strings.Fields(flags)...)...)
		if written, _ := os.ReadDir(dir); actual.code != exitError || !strings.Contains(actual.stderr, cause) || len(written) > 0 {
			t.Errorf("%s: %+v", flags, actual)
		}
	}
}
