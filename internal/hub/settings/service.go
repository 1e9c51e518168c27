// Package settings owns the settings that apply to all machines, and sends the heartbeat.
package settings

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"sync"
	"time"

	"github.com/tellwatt/tellwatt/internal/domain"
	"github.com/tellwatt/tellwatt/internal/hub/auth"
	"github.com/tellwatt/tellwatt/internal/store"
	"github.com/tellwatt/tellwatt/internal/syncutil"
)

const heartbeatInterval = time.Minute

// Service manages the settings. Set its exported fields before use.
type Service struct {
	Store *store.Store
	Log   *slog.Logger
	// CheckHealth returns why no heartbeat should be sent, or nil.
	CheckHealth   func() error
	SendHeartbeat func(context.Context, *url.URL) error

	changed syncutil.Broadcaster

	mu sync.Mutex
	// fileSettings holds the values that this process's configuration file sets; the rest are zero.
	fileSettings     store.Settings
	heartbeatProblem string
}

// Settings are the stored settings without their secrets, and with their status.
type Settings struct {
	store.Settings
	FromFile         []string `json:"from_file,omitempty" readOnly:"true" doc:"The keys that the configuration file sets, which cannot be changed here"`
	HeartbeatProblem string   `json:"heartbeat_problem,omitempty" readOnly:"true" doc:"Why the last heartbeat was not sent"`
}

// Get returns the settings.
func (s *Service) Get() (Settings, error) {
	stored, err := s.Store.Settings()
	stored.Heartbeat = redactHeartbeat(stored.Heartbeat)
	s.mu.Lock()
	defer s.mu.Unlock()
	return Settings{stored, listDifferences(s.fileSettings, store.Settings{}), s.heartbeatProblem}, err
}

// listDifferences returns the keys whose values differ.
func listDifferences(a, b store.Settings) (keys []string) {
	if a.Heartbeat != b.Heartbeat {
		keys = append(keys, "heartbeat")
	}
	if a.KeepDays != b.KeepDays {
		keys = append(keys, "keep_days")
	}
	if a.KeepGigabytes != b.KeepGigabytes {
		keys = append(keys, "keep_gigabytes")
	}
	return keys
}

// merge returns base with the non-zero values of overrides.
func merge(base, overrides store.Settings) store.Settings {
	return store.Settings{
		Heartbeat: cmp.Or(overrides.Heartbeat, base.Heartbeat),
		KeepDays:  cmp.Or(overrides.KeepDays, base.KeepDays), KeepGigabytes: cmp.Or(overrides.KeepGigabytes, base.KeepGigabytes),
	}
}

func parseHeartbeat(rawURL string) (*url.URL, error) {
	address, err := domain.ParseSecretURL(rawURL)
	if err == nil && address.Scheme != "http" && address.Scheme != "https" {
		return nil, errors.New("the URL must start with https or http")
	}
	return address, err
}

func redactHeartbeat(rawURL string) string {
	if address, err := parseHeartbeat(rawURL); err == nil {
		return domain.RedactURL(address)
	}
	return ""
}

// Validate returns why settings cannot be used, or nil.
func Validate(settings store.Settings) error {
	switch _, err := parseHeartbeat(settings.Heartbeat); {
	case !(settings.KeepDays > 0 && settings.KeepDays <= 36500):
		return domain.InvalidField("keep_days", "%v is out of range, expected above 0 and up to 36500", settings.KeepDays)
	case !(settings.KeepGigabytes > 0 && settings.KeepGigabytes <= 1e6):
		return domain.InvalidField("keep_gigabytes", "%v is out of range, expected above 0 and up to a million", settings.KeepGigabytes)
	case err != nil && settings.Heartbeat != "":
		return domain.WrapField("heartbeat", err)
	}
	return nil
}

// Set replaces the settings. A heartbeat URL in its redacted form stays as it is.
func (s *Service) Set(ctx context.Context, settings store.Settings) error {
	stored, err := s.Store.Settings()
	if err != nil {
		return err
	}
	if settings.Heartbeat == redactHeartbeat(stored.Heartbeat) {
		settings.Heartbeat = stored.Heartbeat
	}
	s.mu.Lock()
	lockedKeys := listDifferences(settings, merge(settings, s.fileSettings))
	s.mu.Unlock()
	if len(lockedKeys) > 0 {
		return &domain.FieldError{Key: lockedKeys[0], Err: domain.ErrFromFile}
	}
	if err := Validate(settings); err != nil || settings == stored {
		return err
	}
	defer s.changed.Broadcast()
	detail := fmt.Sprintf("keep %v days and %v GB; heartbeat %q", settings.KeepDays, settings.KeepGigabytes, redactHeartbeat(settings.Heartbeat))
	return auth.UpdateWithAudit(ctx, s.Store, "change settings", "", detail, func(tx store.Tx) error { return tx.PutSettings(settings) })
}

// Configure applies the configuration file's settings, which are those not zero, and locks them.
func (s *Service) Configure(ctx context.Context, fileSettings store.Settings) error {
	s.mu.Lock()
	s.fileSettings = fileSettings
	s.mu.Unlock()
	stored, storedErr := s.Store.Settings()
	previous, previousErr := s.Store.FileSettings()
	if err := errors.Join(storedErr, previousErr); err != nil {
		return err
	}
	// A heartbeat that has left the file stops. Retention stays, since the default might delete more.
	if stored.Heartbeat == previous.Heartbeat {
		stored.Heartbeat = ""
	}
	if err := s.Set(ctx, merge(stored, fileSettings)); err != nil || fileSettings == previous {
		return err
	}
	return s.Store.Update(func(tx store.Tx) error { return tx.PutFileSettings(fileSettings) })
}

// SendHeartbeats sends one each minute and after each change of the settings, until ctx ends.
func (s *Service) SendHeartbeats(ctx context.Context) {
	for ctx.Err() == nil {
		changed, problem := s.changed.Subscribe(), ""
		if err := s.sendIfHealthy(ctx); err != nil && ctx.Err() == nil {
			s.Log.Warn("no heartbeat was sent", "error", err)
			problem = err.Error()
		}
		s.mu.Lock()
		s.heartbeatProblem = problem
		s.mu.Unlock()
		select {
		case <-ctx.Done():
		case <-changed:
		case <-time.After(heartbeatInterval):
		}
	}
}

func (s *Service) sendIfHealthy(ctx context.Context) error {
	stored, err := s.Store.Settings()
	if err != nil || stored.Heartbeat == "" {
		return err
	}
	address, err := parseHeartbeat(stored.Heartbeat)
	if err = errors.Join(err, s.CheckHealth()); err != nil {
		return err
	}
	return s.SendHeartbeat(ctx, address)
}
