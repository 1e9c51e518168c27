package server_test

import (
	"log/slog"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/tellwatt/tellwatt/detect"
	"github.com/tellwatt/tellwatt/internal/server"
	st "github.com/tellwatt/tellwatt/internal/server/servertest"
	"github.com/tellwatt/tellwatt/internal/store"
	"github.com/tellwatt/tellwatt/internal/store/datadir"
	"github.com/tellwatt/tellwatt/internal/testenv"
	"github.com/tellwatt/tellwatt/model"
	"github.com/tellwatt/tellwatt/recording"
)

func TestMissingKeyIsLoggedAndEmptyDatabaseIsRefused(t *testing.T) {
	t.Parallel()
	s := st.Start(t, st.Config(t))
	directory := datadir.Directory(s.Config.Data)
	s.AddPushed("arm", recording.Robot)
	s.Record("arm", st.Cycles(t, 2, 1, 0))
	testenv.Check(t, s.Close())

	var log strings.Builder
	testenv.Check(t, os.Remove(directory.Path(datadir.Key)))
	testenv.Check(t, testenv.Must(server.Start(s.Config, slog.New(slog.NewTextHandler(&log, nil)))).Close())
	if !strings.Contains(log.String(), "signing key is missing") {
		t.Errorf("the log is %q", &log)
	}

	testenv.Check(t, os.Truncate(directory.Path(datadir.Database), 0))
	for range 2 {
		if _, err := server.Start(s.Config, slog.New(slog.DiscardHandler)); err == nil || !strings.Contains(err.Error(), "is empty") {
			t.Fatalf("got %v", err)
		}
	}
}

func TestPushIsRefusedOnceStreamsAreDeleted(t *testing.T) {
	t.Parallel()
	s, run := st.Start(t, st.Config(t)), st.Cycles(t, 2, 1, 0)
	s.AddPushed("arm", recording.Robot)
	s.Begin("arm", run.Header)
	testenv.Check(t, os.RemoveAll(datadir.Directory(s.Config.Data).Path(datadir.NATS)))
	if status, body, _ := s.Try("POST /machines/arm/samples", st.PushBody(run.Samples)); status != http.StatusServiceUnavailable || s.Hub.CheckHealth() == nil {
		t.Errorf("%d %s", status, body)
	}
	_ = s.Close() // It reports the missing directory too.
}

func TestStartWithoutConfigFileKeepsItsSinks(t *testing.T) {
	t.Parallel()
	c := st.Config(t)
	c.Sinks = []store.SinkSpec{{ID: "phone", URL: st.NewWebhook(t).URL}}
	s := st.Start(t, c)
	s.Config.Path, s.Config.Sinks = "", nil
	if sinks := s.Restart().Do("GET /sinks", nil); !strings.Contains(string(sinks), "phone") {
		t.Errorf("the sinks are %s", sinks)
	}
}

// A reboot leaves a gap in all sources, which a wrong clock makes look longer or shorter than it was.
func TestOutageOfWrongLengthRaisesNoAlert(t *testing.T) {
	testenv.SkipUnlessLong(t)
	const outageSeconds = 90
	trained := testenv.Must(model.Unmarshal(st.Model(t, recording.Printer)))
	for _, clockError := range []float64{0, -60, 60, 3600} {
		run := st.Print(t, 4, clean)
		start := run.Samples[len(run.Samples)*6/10].Time
		run.Samples = slices.DeleteFunc(run.Samples, func(s recording.Sample) bool { return s.Time >= start && s.Time < start+outageSeconds })
		for i := range run.Samples {
			if run.Samples[i].Time >= start {
				run.Samples[i].Time += clockError
			}
		}
		if result := testenv.Must(detect.CheckRun(trained, run)); len(result.Alerts) > 0 {
			t.Errorf("with the clock %v s wrong: %+v", clockError, result.Alerts)
		}
	}
}
