package server_test

import (
	"flag"
	"math"
	"slices"
	"testing"
	"time"

	"github.com/tellwatt/tellwatt/internal/bus/fleetkeys"
	"github.com/tellwatt/tellwatt/internal/hub/machines"
	"github.com/tellwatt/tellwatt/internal/server/config"
	st "github.com/tellwatt/tellwatt/internal/server/servertest"
	"github.com/tellwatt/tellwatt/internal/server/servertest/loadgen"
	"github.com/tellwatt/tellwatt/internal/store"
	"github.com/tellwatt/tellwatt/internal/testenv"
	"github.com/tellwatt/tellwatt/recording"
)

var (
	fleetSize = flag.Int("machines", 12, "how many machines TestFleetFailover has")
	fleetCut  = flag.Duration("cut", 10*time.Second, "how long TestFleetFailover cuts a collector off, at least")
	fleetRun  = flag.Duration("runs", 10*time.Second, "how long each run of TestFleetFailover takes to play")
)

func unixNow() float64 { return float64(time.Now().UnixMilli()) / 1e3 }

// Machines play tampered runs, one after another, while all that can fail in a fleet does.
func TestFleetFailover(t *testing.T) {
	testenv.SkipUnlessLong(t)
	nodes, p, hook := startCluster(t, "near", "far"), newSimulatedFleet(t), st.NewWebhook(t)
	for i := range *fleetSize {
		work := loadgen.Work{Kind: recording.Printer, Variant: i % 4, Minutes: 5, Tampered: true}
		if i%12 >= 10 {
			work = loadgen.Work{Kind: recording.Robot, Minutes: 1, Tampered: true}
		}
		// They are out of step, so that each failure meets runs at every stage.
		ahead := fleetRun.Seconds() * float64(i) / float64(*fleetSize)
		p.add([]string{"near", "far"}[i%2], loadgen.Plan{Work: work, Start: unixNow() - ahead, Speed: p.record(work).Seconds() / fleetRun.Seconds()})
	}
	began, proxy := time.Now(), nodes.startProxy()
	step := func(what string) { t.Logf("%4.1f s: %s", time.Since(began).Seconds(), what) }
	hubProcess, victim := p.startHub(nodes, hook), nodes.startWorker()
	near, far := p.startCollector(nodes, "near", nodes.addresses), p.startCollector(nodes, "far", proxy.addresses)
	c := hubProcess.waitForClient()
	waitForAllMachines(c, "every machine to be at work", func(m machines.Machine) bool { return m.Run != "" })

	step("add two workers, one of them beside the far collector")
	first := listWorkers(c)[0]
	nodes.startWorker()
	startRole(t, config.Worker, nodes.access(fleetkeys.Core, proxy.addresses), "")
	testenv.WaitUntil(t, "the new workers to take their shares", func() bool { return len(listWorkers(c)) > 1 })

	// The worker that is cut off lives on, and what it has sent arrives long after it has lost its leases.
	step("cut the far link, and kill the first worker")
	proxy.cut.Store(true)
	victim.kill()
	killed, reconnectAt := time.Now(), time.Now().Add(*fleetCut)
	testenv.WaitUntil(t, "the last worker to watch every machine", func() bool {
		left := listWorkers(c)
		return len(left) == 1 && left[0] != first
	})
	took := time.Since(killed)
	if t.Logf("the takeover took %.1f s", took.Seconds()); took > 10*time.Second {
		t.Errorf("the dead worker's machines were unwatched for %v", took)
	}

	testenv.WaitUntil(t, "the cut to show as lag", func() bool { return st.Call[machines.Overview](c, "GET /machines", nil).Lag > 4 })

	step("kill the stream's leader, and the hub")
	nodes.killLeader()
	hubProcess.kill()
	time.Sleep(2 * time.Second)
	hubProcess.start()
	time.Sleep(time.Until(reconnectAt))
	step("restore the link")
	proxy.cut.Store(false)

	c = hubProcess.waitForClient()
	sent := p.waitForRuns(c, unixNow())
	step("all has caught up")
	near.kill()
	far.kill()
	checkNothingLostOrDoubled(c, hook, sent)
	for _, m := range listMachines(c) {
		if m.Lost+m.Late > 0 {
			t.Errorf("%s lost %d batches and %d samples", m.ID, m.Lost, m.Late)
		}
	}
}

// waitForRuns waits for every run that was begun by a time. It returns the number of samples played in each.
func (p *simulatedFleet) waitForRuns(c st.Client, until float64) map[string]int {
	sent := map[string]int{}
	for id, plan := range p.plans {
		simulation := p.record(plan.Work)
		begun := int(math.Ceil((until - plan.Start) * plan.Speed / simulation.Seconds()))
		var runs []store.Run
		testenv.WaitUntil(p.t, "the runs of "+id, func() bool {
			time.Sleep(20 * time.Millisecond)
			runs = st.Call[store.List[store.Run]](c, "GET /runs?limit=1000&machine="+id, nil).Items
			slices.Reverse(runs)
			// While the hub catches up, a run that only a worker has told of can stand too early in the list.
			return len(runs) >= begun && !slices.ContainsFunc(runs[:begun], func(run store.Run) bool { return !run.Sealed })
		})
		for _, run := range runs[:begun] {
			sent[run.ID] = len(simulation.Samples) + 1 // A tick ends each run.
		}
	}
	return sent
}
