package server_test

import (
	"runtime"
	"sync"
	"testing"
	"time"

	"github.com/tellwatt/tellwatt/internal/domain"
	st "github.com/tellwatt/tellwatt/internal/server/servertest"
	"github.com/tellwatt/tellwatt/internal/store"
	"github.com/tellwatt/tellwatt/internal/testenv"
	"github.com/tellwatt/tellwatt/recording"
)

// NATS gives its readiness check a millisecond, which a busy CPU exceeds. The test is not parallel,
// since it saturates the CPU.
func TestBusyCPUIsNotAStorageFault(t *testing.T) {
	testenv.SkipUnlessLong(t)
	s := st.Start(t, st.Config(t))
	var group sync.WaitGroup
	deadline := time.Now().Add(2 * time.Second)
	for range 8 * runtime.GOMAXPROCS(0) {
		group.Go(func() {
			for time.Now().Before(deadline) {
				if err := s.Hub.CheckHealth(); err != nil {
					t.Error(err)
					return
				}
			}
		})
	}
	group.Wait()
}

func TestStartWithoutConfigFileDeliversWaitingAlerts(t *testing.T) {
	testenv.SkipUnlessLong(t)
	t.Parallel()
	c, hook := st.Config(t), st.NewWebhook(t)
	c.Sinks = []store.SinkSpec{{ID: "phone", URL: hook.URL}}
	hook.Down.Store(true)
	s := st.Start(t, c)
	s.AddArmed(store.MachineSpec{ID: "arm", Kind: recording.Robot})
	s.Record("arm", st.Cycles(t, 2, 3, 3))
	s.Config.Path, s.Config.Sinks = "", nil
	s.Restart()
	hook.Down.Store(false)
	testenv.WaitUntil(t, "the waiting alert", func() bool { return len(hook.Of(domain.MessageAlert)) > 0 })
}
