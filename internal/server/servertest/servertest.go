// Package servertest starts servers for tests, and feeds them as a user's script would.
package servertest

import (
	"log/slog"
	"net/http"
	"slices"
	"testing"

	"github.com/tellwatt/tellwatt/internal/domain"
	"github.com/tellwatt/tellwatt/internal/hub/models"
	"github.com/tellwatt/tellwatt/internal/hub/runs"
	"github.com/tellwatt/tellwatt/internal/server"
	"github.com/tellwatt/tellwatt/internal/server/config"
	"github.com/tellwatt/tellwatt/internal/store"
	"github.com/tellwatt/tellwatt/internal/testenv"
	"github.com/tellwatt/tellwatt/recording"
)

// Server is a server that stops with its test.
type Server struct {
	*server.Server
	Client
	Config config.Config
	t      testing.TB
}

// Config returns the configuration of a single box with empty directories, on a free port of loopback.
func Config(t testing.TB) config.Config {
	c := config.Default()
	c.Data, c.Jobs, c.Listen, c.Path = t.TempDir(), t.TempDir(), "127.0.0.1:0", "tellwatt.yaml"
	return c
}

// Start starts a server. Its Client has the first token, if this is the first start.
func Start(t testing.TB, c config.Config) *Server {
	t.Helper()
	running, err := server.Start(c, slog.New(slog.NewTextHandler(t.Output(), &slog.HandlerOptions{Level: slog.LevelWarn})))
	testenv.Check(t, err)
	t.Cleanup(func() { testenv.Check(t, running.Close()) })
	return &Server{running, Client{T: t, Base: running.URL, Token: running.FirstToken}, c, t}
}

// Restart stops the server, and starts another on the same directories.
func (s *Server) Restart() *Server {
	s.t.Helper()
	testenv.Check(s.t, s.Close())
	next := Start(s.t, s.Config)
	next.Token = s.Token
	return next
}

// AddPushed adds a machine without devices.
func (s *Server) AddPushed(id string, kind recording.Kind) {
	s.t.Helper()
	_, err := s.Hub.Machines.Add(s.t.Context(), store.MachineSpec{ID: id, Kind: kind})
	testenv.Check(s.t, err)
}

// Begin begins a run, and returns its ID.
func (s *Server) Begin(machine string, header recording.Header) string {
	s.t.Helper()
	start := runs.RunStart{MeterOnly: header.MeterOnly, Layout: header.Layout, Independent: header.Independent, Trusted: header.Job, ParsedConfig: header.Config}
	if header.Job != nil {
		start.Job = "part.gcode"
	}
	return s.BeginAs(machine, start)
}

// BeginAs is Begin with all that a pusher can say.
func (s *Server) BeginAs(machine string, start runs.RunStart) string {
	s.t.Helper()
	return retryWhileUnavailable(s.t, func() (string, error) { return s.Hub.Runs.BeginPush(s.t.Context(), machine, start) })
}

// retryWhileUnavailable repeats a call while the hub says to try again, as it does while a cluster elects leaders.
func retryWhileUnavailable[T any](t testing.TB, call func() (T, error)) (result T) {
	t.Helper()
	var err error
	testenv.WaitUntil(t, "the hub to take a push", func() bool {
		result, err = call()
		return domain.Status(err) != http.StatusServiceUnavailable
	})
	testenv.Check(t, err)
	return result
}

// Push adds samples to a machine's run.
func (s *Server) Push(machine string, samples []recording.Sample) {
	s.t.Helper()
	for _, part := range Parts(samples, 2000) {
		retryWhileUnavailable(s.t, func() (runs.PushResult, error) {
			return s.Hub.Runs.Push(s.t.Context(), machine, func(domain.RunHeader) ([]recording.Sample, error) { return part, nil })
		})
	}
}

// Parts cuts samples into parts of about a size, never between two of the same time.
func Parts(samples []recording.Sample, size int) (parts [][]recording.Sample) {
	for len(samples) > 0 {
		end := min(size, len(samples))
		for end < len(samples) && samples[end].Time == samples[end-1].Time {
			end++
		}
		parts, samples = append(parts, slices.Clone(samples[:end])), samples[end:]
	}
	return parts
}

// End ends a machine's run, and returns it once it is signed.
func (s *Server) End(machine string) runs.Run {
	s.t.Helper()
	return s.WaitForSignedRun(retryWhileUnavailable(s.t, func() (string, error) { return s.Hub.Runs.EndPush(s.t.Context(), machine) }))
}

// WaitForSignedRun returns a run once it is signed.
func (s *Server) WaitForSignedRun(id string) (run runs.Run) {
	s.t.Helper()
	testenv.WaitUntil(s.t, "run "+id+" to be sealed", func() bool {
		run, _ = s.Hub.Runs.Get(id)
		return run.Sealed
	})
	return run
}

// Record plays a whole run, and returns it once it is signed.
func (s *Server) Record(machine string, run recording.Run) runs.Run {
	s.t.Helper()
	s.Begin(machine, run.Header)
	s.Push(machine, run.Samples)
	return s.End(machine)
}

// Train trains a machine, and returns the outcome.
func (s *Server) Train(machine string, request models.TrainingRequest) models.Training {
	s.t.Helper()
	training, err := s.Hub.Models.Train(s.t.Context(), machine, request)
	testenv.Check(s.t, err)
	testenv.WaitUntil(s.t, "training", func() bool {
		training, _ = s.Hub.Models.Training(machine)
		return training.State != models.TrainingRunning
	})
	return training
}
