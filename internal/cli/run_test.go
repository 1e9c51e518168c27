package cli

import (
	"strings"
	"testing"
)

type commandResult struct {
	code           int
	stdout, stderr string
}

// tellwatt runs a command line as a user would.
func tellwatt(t testing.TB, args ...string) commandResult {
	t.Helper()
	var stdout, stderr strings.Builder
	code := Run(t.Context(), args, strings.NewReader(""), &stdout, &stderr)
	return commandResult{code, stdout.String(), stderr.String()}
}

func TestUnknownCommandOrFlagExitsTwo(t *testing.T) {
	for _, arg := range []string{"frobnicate", "--frobnicate"} {
		if got := tellwatt(t, arg); got.code != exitError || !strings.Contains(got.stderr, arg) || got.stdout != "" {
			t.Errorf("%s: %+v", arg, got)
		}
	}
}
