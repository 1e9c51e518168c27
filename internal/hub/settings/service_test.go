package settings

import (
	"context"
	"errors"
	"log/slog"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tellwatt/tellwatt/internal/domain"
	"github.com/tellwatt/tellwatt/internal/store"
	"github.com/tellwatt/tellwatt/internal/store/storetest"
	"github.com/tellwatt/tellwatt/internal/testenv"
)

const heartbeatURL = "https://watchdog.example/s3cret"

func TestFileSettingsAreLockedOnlyWhileThereIsAFile(t *testing.T) {
	s := &Service{Store: storetest.Open(t)}
	testenv.Check(t, s.Configure(t.Context(), store.Settings{KeepDays: 7, Heartbeat: heartbeatURL}))
	shown := testenv.Must(s.Get())
	if !slices.Equal(shown.FromFile, []string{"heartbeat", "keep_days"}) || strings.Contains(shown.Heartbeat, "s3cret") {
		t.Errorf("got %+v", shown)
	}
	shown.KeepGigabytes = 3
	testenv.Check(t, s.Set(t.Context(), shown.Settings))
	shown.KeepDays = 8
	if err := s.Set(t.Context(), shown.Settings); !errors.Is(err, domain.ErrFromFile) {
		t.Errorf("got %v", err)
	}
	withoutFile := &Service{Store: s.Store}
	testenv.Check(t, withoutFile.Set(t.Context(), shown.Settings))
	if stored := testenv.Must(s.Store.Settings()); stored != (store.Settings{Heartbeat: heartbeatURL, KeepDays: 8, KeepGigabytes: 3}) {
		t.Errorf("got %+v", stored)
	}
}

func TestEditedRedactedURLIsRefused(t *testing.T) {
	s := &Service{Store: storetest.Open(t)}
	testenv.Check(t, s.Set(t.Context(), store.Settings{Heartbeat: heartbeatURL, KeepDays: 1, KeepGigabytes: 1}))
	edited := testenv.Must(s.Get()).Settings
	edited.Heartbeat += "/fail"
	if err := s.Set(t.Context(), edited); err == nil || testenv.Must(s.Store.Settings()).Heartbeat != heartbeatURL {
		t.Errorf("got %v", err)
	}
}

func TestHeartbeatStopsWhileUnhealthyAndShowsWhy(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var sentCount atomic.Int32
		var healthErr atomic.Pointer[error]
		healthErr.Store(new(error))
		s := &Service{Store: storetest.Open(t), Log: slog.New(slog.DiscardHandler), CheckHealth: func() error { return *healthErr.Load() }}
		s.SendHeartbeat = func(context.Context, *url.URL) error {
			sentCount.Add(1)
			return nil
		}
		testenv.Check(t, s.Configure(t.Context(), store.Settings{Heartbeat: heartbeatURL}))
		go s.SendHeartbeats(t.Context())
		time.Sleep(150 * time.Second)
		healthErr.Store(new(errors.New("disk full")))
		time.Sleep(time.Hour)
		if problem := testenv.Must(s.Get()).HeartbeatProblem; sentCount.Load() != 3 || problem != "disk full" {
			t.Errorf("got %d heartbeats and the problem %q", sentCount.Load(), problem)
		}
	})
}
