package server_test

import (
	"net/http"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/tellwatt/tellwatt/internal/domain"
	"github.com/tellwatt/tellwatt/internal/hub/runs"
	st "github.com/tellwatt/tellwatt/internal/server/servertest"
	"github.com/tellwatt/tellwatt/internal/testenv"
)

// A limit on the size of the server's files fails its writes as a full disk does.
func TestFullDiskIsAnnouncedAndSurvived(t *testing.T) {
	testenv.SkipUnlessLong(t)
	t.Parallel()
	p := startProcess(t)
	limitFiles := func(size uint64) {
		testenv.Check(t, unix.Prlimit(p.cmd.Process.Pid, unix.RLIMIT_FSIZE, &unix.Rlimit{Cur: size, Max: unix.RLIM_INFINITY}, nil))
	}
	c := p.waitForClient()
	hook, run := addHook(c, "phone"), st.Cycles(t, 2, 3, 3)
	c.AddArmed(arm)
	begun := st.Call[runResponse](c, "POST /machines/arm/run", st.JSON(runs.RunStart{Layout: run.Layout}))
	parts := st.Parts(run.Samples, 100)
	c.Do("POST /machines/arm/samples", st.PushBody(parts[0]))

	limitFiles(1)
	if status, responseBody, err := c.Try("POST /machines/arm/samples", st.PushBody(parts[1])); status != http.StatusServiceUnavailable {
		t.Errorf("a push to the full disk: %d %s %v", status, responseBody, err)
	}
	testenv.WaitUntil(t, "the announcement", func() bool { return len(hook.Of(domain.MessageBlind)) > 0 })
	limitFiles(unix.RLIM_INFINITY)
	testenv.WaitUntil(t, "the recovery", func() bool { return len(hook.Of(domain.MessageRecovered)) > 0 })

	for _, part := range parts[1:] {
		p.requestWithRetry("POST /machines/arm/samples", st.PushBody(part))
	}
	p.requestWithRetry("POST /machines/arm/run/end", nil)
	checkNothingLostOrDoubled(p.waitForClient(), hook, map[string]int{begun.Run: len(run.Samples)})
}
