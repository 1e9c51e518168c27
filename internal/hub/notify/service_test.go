package notify

import (
	"errors"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	mqtt "github.com/eclipse/paho.mqtt.golang"

	"github.com/tellwatt/tellwatt/internal/domain"
	"github.com/tellwatt/tellwatt/internal/store"
	"github.com/tellwatt/tellwatt/internal/store/storetest"
	"github.com/tellwatt/tellwatt/internal/testenv"
)

func startService(t *testing.T, listStatuses func() (map[string]MachineStatus, error)) *Service {
	s := &Service{Store: storetest.Open(t), Log: slog.New(slog.DiscardHandler), OnAttempt: func(Outcome) {}, ListStatuses: listStatuses}
	var running sync.WaitGroup
	running.Go(func() { s.Run(t.Context()) })
	t.Cleanup(running.Wait)
	return s
}

func TestSinkShowsDropsAndTestResults(t *testing.T) {
	var status atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(int(status.Load())) }))
	defer server.Close()
	s := startService(t, nil)
	getSink := func() Sink { return testenv.Must(s.ListSinks())[0] }
	enqueueAlert := func(responseStatus int32) {
		status.Store(responseStatus)
		testenv.Check(t, s.Store.Update(func(tx store.Tx) error { return s.Enqueue(tx, domain.NewMessage(domain.MessageAlert, "Hot", "")) }))
		testenv.WaitUntil(t, "the queue to drain", func() bool { return getSink().Waiting == 0 })
	}
	testenv.Check(t, s.PutSink(t.Context(), store.SinkSpec{ID: "phone", URL: server.URL + "/" + secret}))

	if enqueueAlert(http.StatusNotFound); !s.AreAllSinksFailing() {
		t.Error("an alert reached nobody, and that is not a failure")
	}
	enqueueAlert(http.StatusOK)
	if sink := getSink(); len(sink.Dropped) != 1 || !strings.Contains(sink.Dropped[0].Reason, "404") || sink.Problem != "" || s.AreAllSinksFailing() {
		t.Errorf("after one drop and one delivery, got %+v", sink)
	}
	status.Store(http.StatusForbidden)
	if err := s.TestSink(t.Context(), "phone"); err == nil || !strings.Contains(getSink().Problem, "403") {
		t.Errorf("after a failed test, got %v and %+v", err, getSink())
	}
	status.Store(http.StatusOK)
	if err := s.TestSink(t.Context(), "phone"); err != nil || getSink().Problem != "" || len(getSink().Dropped) > 0 {
		t.Errorf("after a successful test, got %v and %+v", err, getSink())
	}
}

func TestEditKeepsOrReplacesTheWholeURL(t *testing.T) {
	s, url := &Service{Store: storetest.Open(t)}, "https://hooks.example/"+secret
	testenv.Check(t, s.PutSink(t.Context(), store.SinkSpec{ID: "phone", URL: url}))
	testenv.Check(t, s.PutSink(t.Context(), store.SinkSpec{ID: "phone", Name: "Ann", URL: Redact(url)}))
	err := s.PutSink(t.Context(), store.SinkSpec{ID: "phone", URL: Redact(url) + "?x=1"})
	if stored := testenv.Must(s.Store.Sink("phone")); err == nil || stored.URL != url || stored.Name != "Ann" {
		t.Errorf("got %v and %+v", err, stored)
	}
}

func TestFileSinkIsKeptAndEditableWithoutTheFile(t *testing.T) {
	s, spec := &Service{Store: storetest.Open(t)}, store.SinkSpec{ID: "phone", URL: "https://hooks.example/hook"}
	testenv.Check(t, s.Configure(t.Context(), []store.SinkSpec{spec}))
	if err := s.PutSink(t.Context(), spec); !errors.Is(err, domain.ErrFromFile) {
		t.Errorf("got %v", err)
	}
	testenv.Check(t, (&Service{Store: s.Store}).DeleteSink(t.Context(), "phone"))
}

func TestMQTTMirrorsTheStatus(t *testing.T) {
	testenv.SkipUnlessLong(t)
	url := "mqtt://me:" + secret + "@" + testenv.Broker(t, "me", secret)
	var statuses atomic.Pointer[map[string]MachineStatus]
	statuses.Store(new(map[string]MachineStatus))
	s := startService(t, func() (map[string]MachineStatus, error) { return *statuses.Load(), nil })
	testenv.Check(t, s.PutSink(t.Context(), store.SinkSpec{ID: "broker", URL: url}))
	var state atomic.Value
	subscriber := mqtt.NewClient(mqtt.NewClientOptions().AddBroker(url))
	subscriber.Connect().Wait()
	defer subscriber.Disconnect(0)
	testenv.Check(t, waitForToken(t.Context(), subscriber.Subscribe("tellwatt/m1/state", 1, func(_ mqtt.Client, m mqtt.Message) { state.Store(string(m.Payload())) })))
	for _, current := range []map[string]MachineStatus{{"m1": {Name: "mk4", State: "watching"}}, {"m1": {Name: "mk4", State: "blind"}}, {}} {
		statuses.Store(&current)
		testenv.WaitUntil(t, "the state "+current["m1"].State, func() bool { return state.Load() == current["m1"].State })
	}
}
