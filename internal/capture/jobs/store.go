// Package jobs keeps the trusted jobs: a directory of G-code that only the user writes to. It also
// works out which of them a printer is printing, and how far that has come.
package jobs

import (
	"cmp"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/tellwatt/tellwatt/gcode"
)

// ErrNotFound means that no trusted job has the name.
var ErrNotFound = errors.New("no trusted job has this name")

// Store is a directory of trusted jobs. Files may be put anywhere in it by hand. Add keeps each version
// of a job in a subdirectory named after its hash, since an older one may still be printed.
// A nil Store is empty.
type Store struct {
	dir string
	// secondary is another store whose jobs count as this one's, or nil.
	secondary *Store
	listing   listing
}

// Entry is one file in a Store.
type Entry struct {
	// ID is the file's path inside the directory, with forward slashes.
	ID    string    `json:"id"`
	Name  string    `json:"name"`
	Bytes int64     `json:"bytes"`
	Added time.Time `json:"added"`

	path, stem string
}

// Path returns where the file is.
func (e Entry) Path() string { return e.path }

// HasHash reports whether Add stored the entry under this SHA-256, in hex. It reads no file.
func (e Entry) HasHash(hash string) bool { return strings.HasPrefix(hash, path.Dir(e.ID)) }

// Trusted is a job that has been read.
type Trusted struct {
	Entry
	Job *gcode.Job `json:"-"`
}

// DefaultDir returns the directory to use when none is named: $TELLWATT_JOBS, or tellwatt/jobs among
// the user's settings. It does not depend on the working directory, which a slicer chooses.
func DefaultDir() (string, error) {
	if dir := os.Getenv("TELLWATT_JOBS"); dir != "" {
		return dir, nil
	}
	settings, err := os.UserConfigDir()
	return filepath.Join(settings, "tellwatt", "jobs"), err
}

// ValidateDir refuses a URL, for which Add would create a directory named "http:".
func ValidateDir(dir string) error {
	if strings.Contains(dir, "://") {
		return errors.New("--jobs and TELLWATT_JOBS name a directory, not a URL; to reach a server, use job add --server URL")
	}
	return nil
}

// Open returns the store in a directory, which is made when the first job is added.
func Open(dir string) *Store { return &Store{dir: dir} }

// And returns a store that adds to the same directory, and also trusts the jobs of another.
func (s *Store) And(other *Store) *Store { return &Store{dir: s.dir, secondary: other} }

// Dir returns the store's directory.
func (s *Store) Dir() string { return s.dir }

// Add stores a job under the name that the printer will show. It refuses what is not G-code.
// Adding a job again makes it the newest of its name.
func (s *Store) Add(name string, content io.Reader) (Entry, error) {
	name, err := fileName(name)
	if err != nil {
		return Entry{}, err
	}
	spooled, err := s.spool(newCopier(content))
	if err != nil {
		return Entry{}, fmt.Errorf("add %s: %w", name, err)
	}
	defer os.Remove(spooled)
	job, err := Read(spooled, gcode.Options{})
	if err != nil {
		// The message names the temporary file.
		return Entry{}, fmt.Errorf("%s: %w", name, cmp.Or(errors.Unwrap(err), err))
	}
	id := path.Join(shortHash(job), name)
	if err := s.install(spooled, id); err != nil {
		return Entry{}, fmt.Errorf("add %s: %w", name, err)
	}
	info, err := os.Stat(s.Path(id))
	if err != nil {
		return Entry{}, err
	}
	return s.entry(id, info), nil
}

func newCopier(content io.Reader) func(io.Writer) error {
	return func(w io.Writer) error {
		size, err := io.Copy(w, io.LimitReader(content, gcode.MaxTextBytes+1))
		if size > gcode.MaxTextBytes {
			return fmt.Errorf("%w: it may have at most %d MiB", gcode.ErrTooLarge, gcode.MaxTextBytes>>20)
		}
		return err
	}
}

// spool writes a hidden file in the store, and returns its path.
func (s *Store) spool(write func(io.Writer) error) (string, error) {
	if err := os.MkdirAll(s.dir, 0o755); err != nil {
		return "", err
	}
	file, err := os.CreateTemp(s.dir, ".adding-*")
	if err != nil {
		return "", err
	}
	// A server that runs as another user must be able to read it.
	if err = errors.Join(write(file), file.Chmod(0o644), file.Sync(), file.Close()); err != nil {
		os.Remove(file.Name())
	}
	return file.Name(), err
}

func (s *Store) install(spooled, id string) error {
	if err := os.MkdirAll(filepath.Dir(s.Path(id)), 0o755); err != nil {
		return err
	}
	return os.Rename(spooled, s.Path(id))
}

// Find reads the job with this ID, or the newest with this name.
func (s *Store) Find(nameOrID string) (*Trusted, error) {
	entries, err := s.findEntries(nameOrID)
	if err != nil {
		return nil, err
	}
	return s.read(entries[0])
}

// Remove deletes the job with this ID, or every version with this name, and returns what it deleted.
func (s *Store) Remove(nameOrID string) ([]Entry, error) {
	entries, err := s.findEntries(nameOrID)
	for i, entry := range entries {
		if err := entry.Delete(); err != nil {
			return entries[:i], err
		}
	}
	return entries, err
}

// Delete deletes the job's file, and its subdirectory if that is then empty.
func (e Entry) Delete() error {
	err := os.Remove(e.path)
	if err == nil && path.Dir(e.ID) != "." {
		os.Remove(filepath.Dir(e.path)) // This fails unless it is empty.
	}
	return err
}

func (s *Store) findEntries(nameOrID string) ([]Entry, error) {
	entries, err := s.List()
	entries = slices.DeleteFunc(entries, func(e Entry) bool { return e.ID != nameOrID && e.Name != nameOrID })
	if err == nil && len(entries) == 0 {
		err = fmt.Errorf("%q: %w", nameOrID, ErrNotFound)
	}
	return entries, err
}

// Path returns where the file with this ID is.
func (s *Store) Path(id string) string { return filepath.Join(s.dir, filepath.FromSlash(id)) }

func shortHash(job *gcode.Job) string {
	hash := job.SHA256()
	return hex.EncodeToString(hash[:6])
}
