package runs

import (
	"context"
	"errors"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/tellwatt/tellwatt/detect"
	"github.com/tellwatt/tellwatt/internal/bus"
	"github.com/tellwatt/tellwatt/internal/domain"
	"github.com/tellwatt/tellwatt/internal/store"
	"github.com/tellwatt/tellwatt/internal/store/storetest"
	"github.com/tellwatt/tellwatt/internal/testenv"
	"github.com/tellwatt/tellwatt/recording"
)

// fixture is a service with one armed machine. It implements the other services as stubs.
type fixture struct {
	Service
	t        *testing.T
	row      store.Machine
	notifier storetest.Notifier
	sequence uint64
}

func (f *fixture) Row(string) (store.Machine, error)                         { return f.row, nil }
func (*fixture) MonitorStatus(string) bus.MonitorStatus                      { return bus.MonitorStatus{} }
func (*fixture) ResolveTolerances(store.Machine) (none recording.Tolerances) { return none }
func (*fixture) Name(id string) string                                       { return id }
func (*fixture) SetActiveRun(store.Run)                                      {}
func (*fixture) UpdateHealth(string, []bus.Health)                           {}
func (*fixture) EnsureAssigned(context.Context, store.Machine) error         { return nil }
func (*fixture) HandlePauseNotice(store.Tx, store.Run) error                 { return nil }
func (*fixture) DeleteForRun(store.Tx, string) error                         { return nil }
func (*fixture) Replace(context.Context, store.Tx, store.Machine, store.Run, []detect.Alert) error {
	return nil
}
func (*fixture) NewMessage(store.Machine, string, detect.Alert) domain.Message {
	return domain.Message{}
}
func (*fixture) Raise(_ store.Tx, _ store.Machine, _ store.Run, findings bus.Findings) (int, error) {
	return len(findings.Alerts), nil
}

func newFixture(t *testing.T) *fixture {
	f := &fixture{t: t, row: store.Machine{ID: "m", Collector: bus.PushCollector, Armed: true}}
	f.Service = Service{Store: storetest.Open(t), Log: slog.New(slog.DiscardHandler), OnAlert: func(time.Duration) {}, Notifier: &f.notifier, Machines: f, Alerts: f}
	testenv.Must(f.loadOpenRuns())
	return f
}

func (f *fixture) sendBatch(batch bus.Batch) {
	f.sequence++
	batch.Number = f.sequence
	testenv.Check(f.t, f.handleBatch(&bus.Delivery{Collector: bus.PushCollector, Machine: "m", Batch: batch, Cursor: domain.Cursor{Sequence: f.sequence}}))
}

func (f *fixture) sendFindings(findings bus.Findings) {
	testenv.Check(f.t, f.storeFindings(f.row, findings, domain.Cursor{}))
}

// endInconclusive ends a run as finalizeRun does, without writing its files.
func (f *fixture) endInconclusive(id string, notices ...detect.Notice) {
	f.sendBatch(bus.Batch{Run: id, End: true})
	f.sendFindings(bus.Findings{Run: id, Notices: notices, Assessment: new(domain.UncheckedAssessment("Too little was seen.", false))})
	testenv.Check(f.t, f.Store.Update(func(tx store.Tx) error {
		return upsertRun(tx, id, "", func(run *store.Run) error { return f.reportInconclusive(tx, run) })
	}))
}

var trustedPrint = domain.RunHeader{Kind: recording.Printer, Job: domain.JobRef{Name: "part", Hash: "hash"}}

func TestUncheckedRunIsReportedOnceWithItsReason(t *testing.T) {
	for name, test := range map[string]struct {
		header                   domain.RunHeader
		noticeKind, expectedText string
		isDisarmed               bool
	}{
		"inconclusive": {header: trustedPrint, noticeKind: "gap", expectedText: "Too little was seen."},
		"jobless":      {header: domain.RunHeader{Kind: recording.Printer}, noticeKind: "job", expectedText: "no trusted job"},
		"shutdown":     {header: trustedPrint, noticeKind: "shutdown", expectedText: "MCU timeout"},
		"cancelled":    {header: trustedPrint, noticeKind: "cancel"},
		"disarmed":     {header: domain.RunHeader{Kind: recording.Printer}, noticeKind: "shutdown", isDisarmed: true},
	} {
		f := newFixture(t)
		f.row.Armed = !test.isDisarmed
		for range 2 { // The stream may repeat any batch.
			f.sendBatch(bus.Batch{Run: "run", Begin: &test.header})
			f.sendBatch(bus.Batch{Run: "run", Notice: &detect.Notice{Kind: test.noticeKind, Message: "MCU timeout"}})
		}
		f.endInconclusive("run")
		messages := f.notifier.Messages(domain.MessageUnchecked)
		if len(messages) != min(len(test.expectedText), 1) || (len(messages) == 1 && !strings.Contains(messages[0].Text, test.expectedText)) {
			t.Errorf("%s: got %+v, expected %q", name, messages, test.expectedText)
		}
	}
}

func TestUninterruptedRobotRunsShareOneMessage(t *testing.T) {
	f := newFixture(t)
	for i, id := range []string{"first", "second", "third"} {
		f.sendBatch(bus.Batch{Run: id, Begin: &domain.RunHeader{Kind: recording.Robot, Continues: i > 0}})
		f.sendBatch(bus.Batch{Run: id, Samples: bus.Samples{}.Append(&recording.Sample{Time: 1.8e9 + float64(i)})})
		f.endInconclusive(id)
	}
	if messages := f.notifier.Messages(domain.MessageUnchecked); len(messages) != 1 {
		t.Errorf("got %+v", messages)
	}
}

func TestFindingsBeforeTheHeaderShareItsRow(t *testing.T) {
	f := newFixture(t)
	f.sendFindings(bus.Findings{Run: "run", Model: "model", Alerts: make([]detect.Alert, 1)})
	f.sendBatch(bus.Batch{Run: "run", Begin: &trustedPrint})
	if run := testenv.Must(f.Get("run")); run.Model != "model" || run.Alerts != 1 || run.Header.Job != trustedPrint.Job {
		t.Errorf("got %+v", run)
	}
}

func TestEveryNewAlertClearsTheGoodMark(t *testing.T) {
	f := newFixture(t)
	f.sendBatch(bus.Batch{Run: "run", Begin: &trustedPrint})
	for i := range 2 {
		testenv.Check(t, f.MarkGood(t.Context(), "run", true))
		if f.sendFindings(bus.Findings{Run: "run", Alerts: make([]detect.Alert, 1)}); testenv.Must(f.Get("run")).Good {
			t.Errorf("the run is still good after alert %d", i+1)
		}
	}
}

func TestFlushStoresEachSampleOnceWithTheCursor(t *testing.T) {
	f := newFixture(t)
	f.sendBatch(bus.Batch{Run: "run", Begin: &trustedPrint})
	for i := range 3 {
		f.sendBatch(bus.Batch{Run: "run", Samples: bus.Samples{}.Append(&recording.Sample{Time: 1.8e9 + float64(i), Source: recording.Meter})})
		testenv.Check(t, errors.Join(f.Flush(), f.Flush()))
	}
	sampleCount := 0
	for _, err := range f.readSamples(t.Context(), testenv.Must(f.Store.Run("run"))) {
		testenv.Check(t, err)
		sampleCount++
	}
	if cursor := testenv.Must(f.Store.Cursor(store.Samples)); sampleCount != 3 || cursor.Sequence != f.sequence {
		t.Errorf("got %d samples and %+v", sampleCount, cursor)
	}
}

func TestLaterCheckNeverImprovesTheVerdict(t *testing.T) {
	for expected, assessment := range map[detect.Verdict]*detect.Assessment{
		detect.Clean: {Verdict: detect.Clean}, detect.Tampered: {Verdict: detect.Tampered}, detect.Inconclusive: nil,
	} {
		result := detect.Result{Verdict: detect.Clean}
		if limitVerdict(&result, Run{Assessment: assessment}); result.Verdict != expected {
			t.Errorf("got %s, expected %s", result.Verdict, expected)
		}
	}
}
