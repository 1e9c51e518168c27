package server_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tellwatt/tellwatt/internal/bus/fleetkeys"
	"github.com/tellwatt/tellwatt/internal/hub/machines"
	"github.com/tellwatt/tellwatt/internal/server/config"
	st "github.com/tellwatt/tellwatt/internal/server/servertest"
	"github.com/tellwatt/tellwatt/internal/server/servertest/loadgen"
	"github.com/tellwatt/tellwatt/internal/store"
	"github.com/tellwatt/tellwatt/internal/testenv"
	"github.com/tellwatt/tellwatt/model"
	"github.com/tellwatt/tellwatt/recording"
)

func writeFile(t testing.TB, directory, name string, content []byte) string {
	path := filepath.Join(directory, name)
	testenv.Check(t, os.WriteFile(path, content, 0o600))
	return path
}

// startRole starts `tellwatt serve` in one role. more is added to its configuration file.
func startRole(t testing.TB, role string, access config.NATS, more string, args ...string) *process {
	text := fmt.Appendf(nil, "roles: [%s]\nnats: {url: %q, nkey: %q, ca: %q}\n%s", role, access.URL, access.NKey, access.CA, more)
	return startProcess(t, append(args, "--config", writeFile(t, t.TempDir(), "tellwatt.yaml", text))...)
}

func (c *cluster) startWorker() *process {
	return startRole(c.t, config.Worker, c.access(fleetkeys.Core, c.addresses), "")
}

// simulatedFleet is simulated machines, with their models and their trusted jobs.
type simulatedFleet struct {
	t      testing.TB
	jobs   string
	models map[recording.Kind]string
	plans  map[string]loadgen.Plan
	specs  []store.MachineSpec
}

// newSimulatedFleet trains the default methods.
func newSimulatedFleet(t testing.TB) *simulatedFleet {
	p := &simulatedFleet{t: t, jobs: t.TempDir(), models: map[recording.Kind]string{}, plans: map[string]loadgen.Plan{}}
	for kind, count := range map[recording.Kind]int{recording.Printer: 4, recording.Robot: 1} {
		var runs []recording.Run
		for i := range count {
			runs = append(runs, p.record(loadgen.Work{Kind: kind, Variant: 1000 + i, Minutes: 8}).Run)
		}
		trained, err := model.Train(t.Context(), runs, model.Settings{})
		testenv.Check(t, err)
		p.models[kind] = filepath.Join(t.TempDir(), "model")
		testenv.Check(t, trained.Save(p.models[kind]))
	}
	return p
}

func (p *simulatedFleet) record(work loadgen.Work) *loadgen.Simulation {
	simulation, err := work.Record()
	testenv.Check(p.t, err)
	return simulation
}

func (p *simulatedFleet) add(collector string, plan loadgen.Plan) {
	id := fmt.Sprint(plan.Kind, "-", len(p.specs))
	p.plans[id], p.specs = plan, append(p.specs, store.MachineSpec{ID: id, Collector: collector, Devices: plan.Devices(id)})
	if plan.Kind == recording.Printer {
		name, text := plan.Job(p.record(plan.Work))
		writeFile(p.t, p.jobs, name, text)
	}
}

// yaml returns the hub's configuration.
func (p *simulatedFleet) yaml(hook *st.Webhook) string {
	var text strings.Builder
	fmt.Fprintf(&text, "sinks: [{id: phone, url: %q}]\nmachines:\n", hook.URL)
	for _, m := range p.specs {
		fmt.Fprintf(&text, "- {id: %s, collector: %s, devices: %s, model: %q}\n", m.ID, m.Collector, st.JSON(m.Devices), p.models[p.plans[m.ID].Kind])
	}
	return text.String()
}

func (p *simulatedFleet) startHub(c *cluster, hook *st.Webhook) *process {
	return startRole(p.t, config.Hub, c.access(fleetkeys.Core, c.addresses), p.yaml(hook))
}

func (p *simulatedFleet) startCollector(c *cluster, name string, addresses []string) *process {
	return startRole(p.t, config.Collector, c.access(fleetkeys.Collector(name), addresses), "", "--collector", name, "--jobs", p.jobs)
}

// listMachines pauses first, so that polling with it does not become the load.
func listMachines(c st.Client) (all []machines.Machine) {
	time.Sleep(200 * time.Millisecond)
	for {
		page := st.Call[machines.Overview](c, fmt.Sprint("GET /machines?limit=1000&offset=", len(all)), nil)
		if all = append(all, page.Items...); len(all) >= page.Total {
			return all
		}
	}
}

// waitForAllMachines waits until something holds of every machine at once.
func waitForAllMachines(c st.Client, what string, holds func(machines.Machine) bool) {
	c.T.Helper()
	testenv.WaitUntil(c.T, what, func() bool {
		return !slices.ContainsFunc(listMachines(c), func(m machines.Machine) bool { return !holds(m) })
	})
}

// listWorkers returns the workers that watch any machine.
func listWorkers(c st.Client) (names []string) {
	for _, m := range listMachines(c) {
		if !slices.Contains(names, m.Worker) {
			names = append(names, m.Worker)
		}
	}
	return names
}
