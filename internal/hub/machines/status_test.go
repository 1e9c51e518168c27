package machines

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tellwatt/tellwatt/detect"
	"github.com/tellwatt/tellwatt/internal/bus"
	"github.com/tellwatt/tellwatt/internal/domain"
	"github.com/tellwatt/tellwatt/internal/store"
	"github.com/tellwatt/tellwatt/internal/store/storetest"
	"github.com/tellwatt/tellwatt/internal/testenv"
	"github.com/tellwatt/tellwatt/recording"
)

// newCheckedPrinter returns a printer whose print is being checked.
func newCheckedPrinter() *entry {
	return &entry{
		ID: "m", Kind: recording.Printer, Collector: bus.LocalCollector, Armed: true, Model: "model", healthTime: time.Now(), monitorTime: time.Now(),
		monitor: bus.MonitorStatus{Machine: "m", Run: "run", Model: "model", Status: detect.Watching},
		health:  bus.Health{Devices: []bus.DeviceHealth{{Role: "meter", Essential: true, Up: true}, {Role: "printer host", Up: true}}},
	}
}

func TestStateIsWatchingOnlyWhileTheRunIsChecked(t *testing.T) {
	endRun := func(e *entry) { e.monitor = bus.MonitorStatus{Machine: "m"} }
	failHost := func(e *entry) { e.health.Devices[1].Problem = "refused" }
	for _, test := range []struct {
		change   func(*entry)
		state    State
		detail   string
		isUrgent bool
	}{
		{func(*entry) {}, Watching, "Nothing wrong", false},
		{func(e *entry) { e.Model = "" }, Watching, "Training would", false},
		{func(e *entry) { e.Model = ""; endRun(e) }, Idle, "physical priors", false},
		{endRun, Idle, "waiting", false},
		{func(e *entry) { e.monitor.Status = detect.Idle }, Idle, "no printing is being checked", false},
		{func(e *entry) { e.monitor.Model = "" }, Learning, "only recorded", false},
		{func(e *entry) { e.Armed = false }, Learning, "Disarmed", false},
		{func(e *entry) { e.joblessRun = "run" }, Blind, "no trusted job", false},
		{failHost, Blind, "printer host does not deliver", true},
		{func(e *entry) { failHost(e); endRun(e) }, Blind, "printer host does not deliver", false},
		{func(e *entry) { e.health.Devices[0].Problem = "refused" }, Blind, "meter does not deliver", true},
		{func(e *entry) { e.monitor.Status = detect.Blind }, Blind, "too little is seen", true},
		{func(e *entry) { e.monitorTime = time.Time{} }, Blind, "No worker", true},
		{func(e *entry) { e.healthTime = time.Time{} }, Blind, "collector", true},
		{func(e *entry) { e.isModelCorrupt = true; endRun(e) }, Blind, "damaged", true},
	} {
		e := newCheckedPrinter()
		test.change(e)
		status := e.deriveStatus(store.Alarm{}, time.Now())
		if _, isUrgent := e.findProblem(time.Now()); status.State != test.state || !strings.Contains(status.Detail, test.detail) || isUrgent != test.isUrgent {
			t.Errorf("got %s, %q, urgent %v; expected %s, %q, %v", status.State, status.Detail, isUrgent, test.state, test.detail, test.isUrgent)
		}
	}
}

func TestAlarmHidesNeitherBlindnessNorItsRun(t *testing.T) {
	e := newCheckedPrinter()
	e.monitor.Silent = true
	status := e.deriveStatus(store.Alarm{Count: 1, Run: "yesterday", Message: "Hot."}, time.Now())
	if status.State != Alarm || status.Problem == "" || status.Detail != "In an earlier run: Hot." {
		t.Errorf("got %+v", status)
	}
}

func TestBlindnessAndRecoveryAreDebounced(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var notifier storetest.Notifier
		e := newCheckedPrinter()
		s := &Service{Store: storetest.Open(t), Notifier: &notifier, BlindAfter: 30 * time.Second, registry: registry{entries: map[string]*entry{"m": e}}}
		for _, step := range []struct {
			meter                               bus.DeviceHealth
			seconds, blindCount, recoveredCount int
		}{
			{bus.DeviceHealth{Essential: true, Problem: "refused"}, 20, 0, 0},
			{bus.DeviceHealth{Essential: true, Up: true}, 1, 0, 0},
			{bus.DeviceHealth{Essential: true, Problem: "refused"}, 20, 0, 0},
			{bus.DeviceHealth{Essential: true, Problem: "refused"}, 100, 1, 0},
			{bus.DeviceHealth{Essential: true}, 100, 1, 0}, // It is still connecting.
			{bus.DeviceHealth{Essential: true, Up: true}, 100, 1, 1},
		} {
			for range step.seconds {
				time.Sleep(time.Second)
				e.health.Devices[0], e.healthTime, e.monitorTime = step.meter, time.Now(), time.Now()
				testenv.Check(t, s.AnnounceBlindness(t.Context()))
			}
			if blind, recovered := notifier.Messages(domain.MessageBlind), notifier.Messages(domain.MessageRecovered); len(blind) != step.blindCount || len(recovered) != step.recoveredCount {
				t.Errorf("after %+v: got %+v and %+v", step, blind, recovered)
			}
		}
	})
}

func TestRecoveryNeedsReportsFromWorkerAndCollector(t *testing.T) {
	withoutWorker, withoutCollector := newCheckedPrinter(), newCheckedPrinter()
	withoutWorker.monitor, withoutCollector.health = bus.MonitorStatus{}, bus.Health{}
	if withoutWorker.isConfirmedUp() || withoutCollector.isConfirmedUp() {
		t.Error("a machine counts as up before it has been reported on")
	}
}

func TestRemovingAFailedDeviceEndsBlindness(t *testing.T) {
	var s Service
	s.registry.put(store.Machine{ID: "m", Collector: bus.LocalCollector, Devices: []string{"shelly://plug.example"}})
	s.UpdateHealth(bus.LocalCollector, []bus.Health{{Machine: "m", Devices: []bus.DeviceHealth{{Essential: true, Problem: "no response"}}}})
	s.registry.put(store.Machine{ID: "m", Collector: bus.PushCollector})
	if problem, _ := s.registry.entries["m"].findProblem(time.Now()); problem != "" {
		t.Error(problem)
	}
}
