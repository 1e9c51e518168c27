package cli

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/tellwatt/tellwatt/internal/testenv"
)

func TestSimulatedRobotIsLearnedAndCaught(t *testing.T) {
	testenv.SkipUnlessLong(t)
	dir := t.TempDir()
	in := func(name string) string { return filepath.Join(dir, name) }
	for _, step := range []struct {
		args []string
		code int
		says string
	}{
		{[]string{"sim", "robot", "-o", in("clean.csv")}, 0, "60 cycles"},
		{[]string{"sim", "robot", "-o", in("clean.csv")}, exitError, "exists already"},
		{[]string{"sim", "robot", "-o", in("moved.csv"), "--size", "5"}, exitError, "need --attack"},
		{[]string{"sim", "robot", "-o", in("moved.csv"), "--attack", "logic", "--size", "5"}, exitError, "circles"},
		{[]string{"sim", "robot", "-o", in("moved.csv"), "--attack", "offset", "--size", "10", "--feed", "position", "--seed", "2"}, 0, "attack starts"},
		{[]string{"train", "-o", in("sar.model"), "--method", "sar", "--robot", "abb-irb140", in("clean.csv")}, 0, "7.82"},
		{[]string{"check", "--model", in("sar.model"), in("moved.csv")}, 1, "from its prediction"},
		{[]string{"sim", "experiment", "5", "-o", in("set")}, exitError, "1 to 4"},
		{[]string{"sim", "experiment", "2", "-o", in("set"), "--repeats", "1"}, 0, "2 training and 2 test"},
		{[]string{"sim", "experiment", "2", "-o", in("set")}, exitError, "not empty"},
		{[]string{"eval", "--method", "sar", "--json", in("set")}, 0, `"tp": 1,`},
		{[]string{"experiments", "--method", "arima"}, exitError, "no method arima"},
		{[]string{"experiments", "--method", "sar", "--experiment", "2", "--condition", "drift", "--repeats", "1", "-o", in("out")}, 0, "| sar | 1 of 1 |"},
	} {
		if actual := tellwatt(t, step.args...); actual.code != step.code || !strings.Contains(actual.stdout+actual.stderr, step.says) {
			t.Fatalf("%v: %+v", step.args, actual)
		}
	}
}
