package server_test

import (
	"io"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/prometheus/procfs"

	"github.com/tellwatt/tellwatt/detect"
	"github.com/tellwatt/tellwatt/device/fake"
	"github.com/tellwatt/tellwatt/internal/domain"
	"github.com/tellwatt/tellwatt/internal/hub/machines"
	st "github.com/tellwatt/tellwatt/internal/server/servertest"
	"github.com/tellwatt/tellwatt/internal/store"
	"github.com/tellwatt/tellwatt/internal/testenv"
	"github.com/tellwatt/tellwatt/model"
	"github.com/tellwatt/tellwatt/recording"
	"github.com/tellwatt/tellwatt/sim/printsim"
)

func reportDelays(b *testing.B, delays []time.Duration) {
	slices.Sort(delays)
	for unit, fraction := range map[string]float64{"p50-ms": 0.5, "p99-ms": 0.99} {
		b.ReportMetric(delays[int(fraction*float64(len(delays)))].Seconds()*1e3, unit)
	}
	b.ReportMetric(0, "ns/op")
}

// BenchmarkAlertToWebhook times the request that pushes a print's deciding samples, from its sending
// to the message's arrival.
func BenchmarkAlertToWebhook(b *testing.B) {
	s := st.Start(b, st.Config(b))
	hook := addHook(s.Client, "phone")
	s.AddArmed(ender)
	run := st.Print(b, 5, st.HotBed)
	file, err := model.Unmarshal(st.Model(b, recording.Printer))
	testenv.Check(b, err)
	result, err := detect.CheckRun(file, run)
	testenv.Check(b, err)
	from := func(time float64) int {
		return slices.IndexFunc(run.Samples, func(s recording.Sample) bool { return s.Time >= time })
	}
	deciding, after := from(result.Alerts[0].Time), from(result.Alerts[0].Time+1)
	var delays []time.Duration
	for b.Loop() {
		s.Begin("ender", run.Header)
		s.Push("ender", run.Samples[:deciding])
		time.Sleep(100 * time.Millisecond) // Live, the worker has long caught up.
		sent := time.Now()
		s.Do("POST /machines/ender/samples", st.PushBody(run.Samples[deciding:after]))
		testenv.WaitUntil(b, "the message", func() bool { return len(hook.Of(domain.MessageAlert)) > len(delays) })
		delays = append(delays, hook.Of(domain.MessageAlert)[len(delays)].At.Sub(sent))
		s.End("ender")
	}
	reportDelays(b, delays)
}

// BenchmarkDeviceAlertToWebhook times the slowest path, from a collector's release of the first
// samples of a print whose job was altered: the spool, the jobs' transfer and a new monitor lie on it.
func BenchmarkDeviceAlertToWebhook(b *testing.B) {
	s := st.Start(b, st.Config(b))
	hook, trusted := addHook(s.Client, "phone"), st.Print(b, 1, clean)
	uploadJob(s.Client, trusted)
	printer := newFakePrinter(b, trusted, true)
	s.AddArmed(store.MachineSpec{ID: "ender", Devices: printer.urls})
	printer.announce(recording.Running)
	var delays []time.Duration
	var before float64
	for b.Loop() {
		testenv.WaitUntil(b, "the message", func() bool {
			return len(hook.Of(domain.MessageAlert)) > len(delays) && int(readMetric(s.Client, "tellwatt_alert_delay_seconds_count")) > len(delays)
		})
		// The hub times the way to the stored alert, and the message's time is from just before that.
		message, sum := hook.Of(domain.MessageAlert)[len(delays)], readMetric(s.Client, "tellwatt_alert_delay_seconds_sum")
		delays, before = append(delays, time.Duration((sum-before)*float64(time.Second))+message.At.Sub(message.Time)), sum
		printer.nextPrint(s.Client, message.Run)
	}
	reportDelays(b, delays)
}

func get(c st.Client, path string) []byte {
	request, err := http.NewRequestWithContext(c.T.Context(), http.MethodGet, c.Base+path, nil)
	testenv.Check(c.T, err)
	request.Header.Set("Authorization", "Bearer "+c.Token)
	response, err := http.DefaultClient.Do(request)
	testenv.Check(c.T, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil || response.StatusCode != http.StatusOK {
		c.T.Fatalf("%s: %s %v", path, response.Status, err)
	}
	return body
}

func readMetric(c st.Client, name string) float64 {
	found := regexp.MustCompile(`(?m)^` + name + ` (\S+)$`).FindSubmatch(get(c, "/metrics"))
	if found == nil {
		c.T.Fatalf("there is no metric %s", name)
	}
	value, err := strconv.ParseFloat(string(found[1]), 64)
	testenv.Check(c.T, err)
	return value
}

// BenchmarkWatchOnePrinter plays a print in real time through a fake Shelly and Moonraker, and reports
// what the server's process uses, also while the printer is idle. Give it minutes, as in -benchtime 10m.
func BenchmarkWatchOnePrinter(b *testing.B) {
	// Klipper sends its status four times a second, and a serial host acknowledges every command.
	b.Run("klipper", func(b *testing.B) { benchmarkOnePrinter(b, true, 0.25) })
	b.Run("every-command", func(b *testing.B) { benchmarkOnePrinter(b, true, 0) })
	b.Run("idle", func(b *testing.B) { benchmarkOnePrinter(b, false, 0) })
}

// thinReports keeps the host's first report in each interval, and every change of state.
func thinReports(samples []recording.Sample, intervalSeconds float64) []recording.Sample {
	var nextTime float64
	return slices.DeleteFunc(samples, func(s recording.Sample) bool {
		if s.Source != recording.Host || s.State != recording.Unannounced {
			return false
		}
		isEarly := s.Time < nextTime
		if !isEarly {
			nextTime = max(nextTime+intervalSeconds, s.Time-intervalSeconds)
		}
		return isEarly
	})
}

func benchmarkOnePrinter(b *testing.B, isPrinting bool, reportSeconds float64) {
	p := startProcess(b)
	c := p.waitForClient()
	run := testenv.Must(printsim.Record(printsim.Config{Seed: 4, Part: printsim.Part{Shape: printsim.Cylinder, Minutes: 60}})).Run
	run.Samples = thinReports(run.Samples, reportSeconds)
	uploadJob(c, run)
	text, err := io.ReadAll(run.Job.Text())
	testenv.Check(b, err)
	printer, spec := fake.NewMachine(), store.MachineSpec{ID: "ender"}
	printer.Job = fake.NewJob("part.gcode", text)
	for _, name := range []string{"shelly", "moonraker"} {
		spec.Devices = append(spec.Devices, serveFake(b, name, printer))
	}
	c.AddArmed(spec)
	if isPrinting {
		go fake.NewPlayer(printer, 1).Play(b.Context(), run.All()) //nolint:errcheck // It ends with the benchmark.
		testenv.WaitUntil(b, "the print to begin", func() bool { return st.Call[machines.Machine](c, "GET /machines/ender", nil).Run != "" })
	}
	time.Sleep(10 * time.Second) // The set-up, and the copies of the job, are written only once.
	readWrittenBytes := func() uint64 { return testenv.Must(testenv.Must(procfs.NewProc(p.cmd.Process.Pid)).IO()).WriteBytes }
	before, writtenBefore := readMetric(c, "process_cpu_seconds_total"), readWrittenBytes()
	for b.Loop() {
		time.Sleep(time.Second)
	}
	b.ReportMetric(100*(readMetric(c, "process_cpu_seconds_total")-before)/b.Elapsed().Seconds(), "%core")
	b.ReportMetric(float64(readWrittenBytes()-writtenBefore)/1e6/(b.Elapsed().Hours()/24), "written-MB/day")
	b.ReportMetric(readMetric(c, "process_resident_memory_bytes")/1e6, "MB")
	b.ReportMetric(0, "ns/op")
}
