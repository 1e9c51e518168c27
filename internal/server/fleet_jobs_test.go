package server_test

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tellwatt/tellwatt/detect"
	"github.com/tellwatt/tellwatt/internal/bus/fleetkeys"
	"github.com/tellwatt/tellwatt/internal/capture/jobs"
	"github.com/tellwatt/tellwatt/internal/hub/alerts"
	"github.com/tellwatt/tellwatt/internal/hub/machines"
	"github.com/tellwatt/tellwatt/internal/server/config"
	st "github.com/tellwatt/tellwatt/internal/server/servertest"
	"github.com/tellwatt/tellwatt/internal/store"
	"github.com/tellwatt/tellwatt/internal/store/datadir"
	"github.com/tellwatt/tellwatt/internal/testenv"
	"github.com/tellwatt/tellwatt/recording"
)

func TestHubsJobsReachACollectorAndServeWhileItIsCutOff(t *testing.T) {
	testenv.SkipUnlessLong(t)
	t.Parallel()
	nodes := startCluster(t, "hall")
	nodes.waitUntilReady()
	s, proxy := st.Start(t, nodes.join(fleetkeys.Core, config.Hub, config.Worker)), nodes.startProxy()
	c := nodes.join(fleetkeys.Collector("hall"), config.Collector)
	c.Collector, c.NATS = "hall", nodes.access(fleetkeys.Collector("hall"), proxy.addresses)
	hall, directory := st.Start(t, c), datadir.Directory(c.Data)
	waitForCopies := func(names ...string) {
		t.Helper()
		testenv.WaitUntil(t, "the collector to hold "+strings.Join(names, ", "), func() bool {
			copies, _ := jobs.Open(directory.Path(datadir.HubJobs)).List()
			return slices.EqualFunc(copies, names, func(held jobs.Entry, name string) bool { return held.Name == name })
		})
	}

	trusted := st.Print(t, 1, clean)
	b := newFakePrinter(t, trusted, true)
	s.AddArmed(store.MachineSpec{ID: "ender", Collector: "hall", Devices: b.urls})
	waitForAllMachines(s.Client, "readings", func(m machines.Machine) bool { return len(m.Values) >= 3 })
	writeFile(t, s.Config.Jobs, "by hand.gcode", []byte("G28\nG1 X10 E1\n"))
	waitForCopies("by hand.gcode")
	uploadJob(s.Client, trusted)
	waitForCopies("part.gcode", "by hand.gcode")

	proxy.cut.Store(true)
	hall.Restart()
	s.Do("DELETE /jobs?name=part.gcode", nil)
	b.announce(recording.Running)
	testenv.WaitUntil(t, "the print to begin", func() bool {
		kept, _ := filepath.Glob(directory.Path(datadir.Spool, "jobs", "ender", "*", "*"))
		return len(kept) > 0
	})
	proxy.cut.Store(false)
	alert := st.Call[alerts.Alert](s.Client, "GET /alerts/"+waitForState(s.Client, "ender", machines.Alarm).Alarm.Alert, nil)
	if alert.Cause != detect.Job {
		t.Errorf("the alert: %+v", alert.Alert)
	}
	waitForCopies("by hand.gcode")

	_, js := nodes.dial(fleetkeys.Core)
	testenv.WaitUntil(t, "NATS to hold only that job and its list", func() bool {
		stream, err := js.Stream(t.Context(), "OBJ_tellwatt_trusted")
		return err == nil && stream.CachedInfo().State.Msgs == 4 // Each is a description and a chunk.
	})
}
