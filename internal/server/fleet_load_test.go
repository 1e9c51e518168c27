package server_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"os/exec"
	"testing"
	"time"

	"github.com/prometheus/procfs"

	"github.com/tellwatt/tellwatt/detect"
	"github.com/tellwatt/tellwatt/internal/domain"
	"github.com/tellwatt/tellwatt/internal/hub/machines"
	st "github.com/tellwatt/tellwatt/internal/server/servertest"
	"github.com/tellwatt/tellwatt/internal/server/servertest/loadgen"
	"github.com/tellwatt/tellwatt/internal/testenv"
	"github.com/tellwatt/tellwatt/model"
	"github.com/tellwatt/tellwatt/recording"
)

var (
	loadWindow = flag.Duration("window", time.Minute, "how long BenchmarkFleet measures")
	loadJobs   = flag.Int("jobs", 100, "how many different jobs the printers of BenchmarkFleet have, in steps of 20")
	loadWarmUp = flag.Duration("warmup", 30*time.Second, "how long BenchmarkFleet allows for getting every run under way")
)

// BenchmarkFleet plays machines in real time through a collector, a cluster, two workers and the hub.
// Half of them are sabotaged. The delay runs from when the deciding sample was due at the device to the
// message's arrival at a webhook. At the end it kills a worker.
func BenchmarkFleet(b *testing.B) {
	for _, size := range [][2]int{{10, 0}, {100, 0}, {1000, 0}, {0, 50}, {1000, 50}} {
		b.Run(fmt.Sprintf("printers=%d,robots=%d", size[0], size[1]), func(b *testing.B) { benchmarkFleet(b, size[0], size[1]) })
	}
}

func benchmarkFleet(b *testing.B, printers, robots int) {
	nodes, p, hook := startCluster(b, "hall"), newSimulatedFleet(b), st.NewWebhook(b)
	opens, due := p.fill(printers, robots)
	hubProcess, workers := p.startHub(nodes, hook), []*process{nodes.startWorker(), nodes.startWorker()}
	collector, c := p.startCollector(nodes, "hall", nodes.addresses), hubProcess.waitForClient()
	roles := map[string][]*exec.Cmd{"hub": {hubProcess.cmd}, "workers": {workers[0].cmd, workers[1].cmd}, "collector": {collector.cmd}, "nats": nodes.nodes}
	started := time.Now()
	waitForAllMachines(c, "every run to be under way", func(m machines.Machine) bool { return m.Run != "" && m.Lag < 2 && m.Spooled == 0 })
	b.ReportMetric(time.Since(started).Seconds(), "start-s")
	for role, used := range measureUsage(b, roles) {
		b.ReportMetric(used.seconds, role+"-start-cpu-s")
	}
	// If this is negative, the delays include catching up.
	b.ReportMetric(time.Until(opens).Seconds(), "warm-up-spare-s")
	time.Sleep(time.Until(opens))

	before, batches, began := measureUsage(b, roles), readMetric(c, "tellwatt_batches_total"), time.Now()
	time.Sleep(*loadWindow)
	seconds := time.Since(began).Seconds()
	for role, after := range measureUsage(b, roles) {
		b.ReportMetric(100*(after.seconds-before[role].seconds)/seconds, role+"-%core")
		b.ReportMetric(after.peakMegabytes, role+"-MB")
	}
	b.ReportMetric((readMetric(c, "tellwatt_batches_total")-batches)/seconds, "batches/s")
	b.ReportMetric(0, "ns/op")
	testenv.WaitUntil(b, "the alerts", func() bool { return len(hook.Of(domain.MessageAlert)) >= due })
	var delays []time.Duration
	for _, message := range hook.Of(domain.MessageAlert) {
		delays = append(delays, message.At.Sub(time.UnixMicro(int64(message.Alert.Time*1e6))))
	}
	reportDelays(b, delays)
	b.ReportMetric(float64(len(delays)), "alerts")

	both := listWorkers(c)
	survivor := map[string][]*exec.Cmd{"worker": {workers[1].cmd}}
	cpuBefore := measureUsage(b, survivor)["worker"].seconds
	workers[0].kill()
	killed := time.Now()
	testenv.WaitUntil(b, "the takeover", func() bool { return len(listWorkers(c)) < max(2, len(both)) })
	b.ReportMetric(time.Since(killed).Seconds(), "takeover-s")
	b.ReportMetric(measureUsage(b, survivor)["worker"].seconds-cpuBefore, "takeover-cpu-s")
	waitForAllMachines(c, "the worker to catch up", func(m machines.Machine) bool { return m.Lag < 1 })
	b.ReportMetric(time.Since(killed).Seconds(), "caught-up-s")
	if lost := st.Call[machines.Overview](c, "GET /machines?limit=1", nil).Lost; lost > 0 {
		b.Errorf("%d batches were lost", lost)
	}
}

// fill adds machines that are well into their runs when the window opens. It returns that time, and
// the number of machines whose first alert falls within the window.
func (p *simulatedFleet) fill(printers, robots int) (opens time.Time, due int) {
	const parts = 20
	works, alertAfter := make([]loadgen.Work, printers+robots), map[loadgen.Work]float64{}
	for i := range works {
		works[i] = loadgen.Work{Kind: recording.Printer, Variant: i % parts, Minutes: 30}
		if i >= printers {
			works[i] = loadgen.Work{Kind: recording.Robot, Variant: i % 2, Minutes: 4}
		}
		if works[i].Tampered = i%2 == 1; works[i].Tampered && works[i].Kind == recording.Robot {
			works[i].Minutes = 2
		}
		if _, known := alertAfter[works[i]]; !known {
			alertAfter[works[i]] = p.firstAlert(works[i])
		}
	}
	opens, random := time.Now().Add(*loadWarmUp), rand.New(rand.NewPCG(1, 1))
	for i, work := range works {
		// A printer is past its heat-up, and a robot has found its place.
		elapsed := map[recording.Kind]float64{recording.Printer: 300, recording.Robot: 40}[work.Kind] + 10*random.Float64()
		if work.Tampered {
			elapsed, due = alertAfter[work]-random.Float64()*(loadWindow.Seconds()-2), due+1
		}
		p.add("hall", loadgen.Plan{Work: work, Start: float64(opens.UnixMilli())/1e3 - elapsed, Speed: 1, Copy: i % *loadJobs / parts})
	}
	return opens, due
}

// firstAlert returns the seconds from a tampered run's start to its first alert.
func (p *simulatedFleet) firstAlert(work loadgen.Work) float64 {
	simulation := p.record(work)
	if !work.Tampered {
		return 0
	}
	file, err := model.Load(p.models[work.Kind])
	testenv.Check(p.t, err)
	monitor, err := detect.NewMonitor(file, "run", simulation.Header)
	testenv.Check(p.t, err)
	result, err := monitor.Check(simulation.All())
	if err != nil || len(result.Alerts) == 0 {
		p.t.Fatalf("%+v raises no alert: %v", work, err)
	}
	return result.Alerts[0].Time - simulation.Samples[0].Time
}

type usage struct{ seconds, peakMegabytes float64 }

func measureUsage(b *testing.B, roles map[string][]*exec.Cmd) map[string]usage {
	all := map[string]usage{}
	for role, processes := range roles {
		for _, process := range processes {
			proc, err := procfs.NewProc(process.Process.Pid)
			testenv.Check(b, err)
			stat, err := proc.Stat()
			testenv.Check(b, err)
			status, err := proc.NewStatus()
			testenv.Check(b, err)
			all[role] = usage{all[role].seconds + stat.CPUTime(), all[role].peakMegabytes + float64(status.VmHWM)/1e6}
		}
	}
	return all
}
