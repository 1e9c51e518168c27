package demo_test

import (
	"testing"

	"github.com/tellwatt/tellwatt/internal/hub/machines"
	st "github.com/tellwatt/tellwatt/internal/server/servertest"
	"github.com/tellwatt/tellwatt/internal/store"
	"github.com/tellwatt/tellwatt/internal/testenv"
)

func TestDemoTrainsItselfCatchesSabotageAndLeavesNoMachineBehind(t *testing.T) {
	testenv.SkipUnlessLong(t)
	c := st.Config(t)
	c.Demo = true
	s := st.Start(t, c)
	testenv.WaitUntil(t, "all three to be watched", func() bool {
		return st.Call[machines.Overview](s.Client, "GET /machines", nil).Counts[machines.Watching] == 3
	})
	s.Do("POST /machines/demo-robot/sabotage", nil)
	testenv.WaitUntil(t, "the alarm", func() bool { m, _ := s.Hub.Machines.Get("demo-robot"); return m.State == machines.Alarm })

	s.Config.Demo = false
	s = s.Restart()
	runs := st.Call[store.List[store.Run]](s.Client, "GET /runs?good=true", nil)
	if left := st.Call[machines.Overview](s.Client, "GET /machines", nil); left.Total != 0 || runs.Total != 0 {
		t.Errorf("%d machines and %d training runs are left", left.Total, runs.Total)
	}
}
