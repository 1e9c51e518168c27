package cli

import (
	"os"
	"strings"
	"testing"

	"github.com/tellwatt/tellwatt/internal/testenv"
	"github.com/tellwatt/tellwatt/recording/fileio"
	"github.com/tellwatt/tellwatt/sim/robotsim"
)

func TestAdjustAndExportParts(t *testing.T) {
	t.Chdir(t.TempDir())
	for name, script := range map[string]robotsim.Script{
		"clean.csv": {Config: robotsim.Config{Feed: robotsim.Position}, CleanCycles: 12},
		"moved.csv": {Config: robotsim.Config{Feed: robotsim.Position, Seed: 2}, Attack: robotsim.Attack{Kind: robotsim.Offset, Size: 2}, AttackCycles: 3},
	} {
		testenv.Check(t, fileio.Write(name, testenv.Must(robotsim.Record(script)).Run))
	}
	mustRun(t, "train", "-o", "arm.model", "clean.csv")
	expectExit(t, 1, "", "check", "-m", "arm.model", "--parts", "parts.csv", "moved.csv")
	if parts := string(testenv.Must(os.ReadFile("parts.csv"))); strings.Count(parts, ",tampered,path,") != 3 {
		t.Errorf("parts.csv = %q", parts)
	}
	for _, flags := range [][]string{{"--tolerance", "2.5"}, {"--free", "480,190,280,100"}, {"--touch-up", "2", "--note", "new gripper", "moved.csv"}} {
		mustRun(t, append([]string{"adjust", "arm.model", "-o", "adjusted.model"}, flags...)...)
		mustRun(t, "check", "-m", "adjusted.model", "moved.csv")
	}
	if listing := mustRun(t, "adjust", "adjusted.model"); !strings.Contains(listing, "stop 2: [48") || !strings.Contains(listing, "new gripper).") {
		t.Errorf("listing = %q", listing)
	}
	for phrase, flags := range map[string][]string{
		"positive size": {"--tolerance", "0"}, "invalid sphere": {"--free", "home"}, "minimum and a maximum": {"--override", "50"}, "together": {"--touch-up", "1"},
	} {
		expectExit(t, 2, phrase, append([]string{"adjust", "arm.model"}, flags...)...)
	}
}
