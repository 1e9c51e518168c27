package jobs

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
)

// Put stores another store's job under the same ID, and with the same age, since that decides
// between versions. The job appears only once write has succeeded.
func (s *Store) Put(entry Entry, write func(io.Writer) error) error {
	if _, err := filepath.Localize(entry.ID); err != nil || !hasJobEnding(entry.ID) {
		return fmt.Errorf("%.300q cannot be a job's ID", entry.ID)
	}
	spooled, err := s.spool(write)
	if err == nil {
		defer os.Remove(spooled)
		err = os.Chtimes(spooled, entry.Added, entry.Added)
	}
	if err == nil {
		err = s.install(spooled, entry.ID)
	}
	if err != nil {
		return fmt.Errorf("copy %s: %w", entry.ID, err)
	}
	return nil
}

// Absorb takes over the jobs of another directory, and deletes that. It replaces no file of its own.
func (s *Store) Absorb(dir string) error {
	entries, err := Open(dir).List()
	if err != nil {
		return err
	}
	for _, entry := range entries {
		if err := s.absorb(entry); err != nil {
			return err
		}
	}
	return os.RemoveAll(dir)
}

func (s *Store) absorb(entry Entry) error {
	file, err := os.Open(entry.Path())
	if err != nil {
		return err
	}
	defer file.Close()
	ownInfo, err := os.Stat(s.Path(entry.ID))
	if errors.Is(err, fs.ErrNotExist) {
		return s.Put(entry, newCopier(file))
	}
	if otherInfo, _ := file.Stat(); err == nil && os.SameFile(ownInfo, otherInfo) {
		return errors.New("the two directories are the same")
	}
	return err
}
