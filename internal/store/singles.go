package store

import (
	"errors"

	"github.com/tellwatt/tellwatt/internal/domain"
	"github.com/tellwatt/tellwatt/recording"
)

// Settings are the values that apply to all machines.
type Settings struct {
	Heartbeat     string  `json:"heartbeat" doc:"URL to fetch each minute while tellwatt is well; shown without its secrets"`
	KeepDays      float64 `json:"keep_days" doc:"Age at which a run is deleted"`
	KeepGigabytes float64 `json:"keep_gigabytes" doc:"Size of all recordings past which the oldest runs are deleted"`
}

// Settings returns the settings, or the defaults.
func (r Reader) Settings() (Settings, error) {
	return r.getSingleton("settings", Settings{KeepDays: 90, KeepGigabytes: 10})
}

// FileSettings returns the settings that the configuration file named at the last start.
func (r Reader) FileSettings() (Settings, error) { return r.getSingleton("file settings", Settings{}) }

// PutFileSettings replaces them.
func (t Tx) PutFileSettings(settings Settings) error {
	return t.putSingleton("file settings", settings)
}

// PutSettings replaces the settings.
func (t Tx) PutSettings(settings Settings) error { return t.putSingleton("settings", settings) }

// JobsDirectory returns where the hub last took its trusted jobs from. A relative path starts at the data directory.
func (r Reader) JobsDirectory() (string, error) { return r.getSingleton("jobs folder", "") }

// PutJobsDirectory stores that path, for backups.
func (t Tx) PutJobsDirectory(path string) error { return t.putSingleton("jobs folder", path) }

// GroupTolerances returns the tolerances of the groups that have any, by name.
func (r Reader) GroupTolerances() (map[string]recording.Tolerances, error) {
	return r.getSingleton("group tolerances", map[string]recording.Tolerances{})
}

// PutGroupTolerances replaces them.
func (t Tx) PutGroupTolerances(byGroup map[string]recording.Tolerances) error {
	return t.putSingleton("group tolerances", byGroup)
}

// Stream names a stream that the hub reads.
type Stream string

// The streams.
const (
	Samples  Stream = "samples cursor"
	Findings Stream = "findings cursor"
)

// Cursor returns how far a stream has been stored.
func (r Reader) Cursor(stream Stream) (domain.Cursor, error) {
	return r.getSingleton(string(stream), domain.Cursor{})
}

// PutCursor records how far a stream is stored. It belongs in the transaction that stores it.
func (t Tx) PutCursor(stream Stream, cursor domain.Cursor) error {
	return t.putSingleton(string(stream), cursor)
}

func (r Reader) getSingleton[T any](name string, fallback T) (T, error) {
	value, err := r.queryOne[T](name, "SELECT doc FROM singles WHERE name = ?", name)
	if errors.Is(err, domain.ErrNotFound) {
		return fallback, nil
	}
	return value, err
}

func (t Tx) putSingleton[T any](name string, value T) error {
	return t.execWithDocument("INSERT INTO singles (doc, name) VALUES (?, ?) ON CONFLICT (name) DO UPDATE SET doc = excluded.doc", value, name)
}
