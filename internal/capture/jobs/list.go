package jobs

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
)

// listing lets the callers that wait at the same time share one walk of the directory. A farm that
// starts a thousand prints would otherwise look at each of a thousand files a thousand times.
type listing struct {
	// begun counts the walks.
	begun atomic.Uint64

	mu      sync.Mutex
	entries []Entry
	err     error
}

// List returns the jobs, newest first.
func (s *Store) List() ([]Entry, error) {
	entries, err := s.list()
	return append([]Entry{}, entries...), err
}

// list is List without the copy.
func (s *Store) list() ([]Entry, error) {
	if s == nil {
		return nil, nil
	}
	l := &s.listing
	// Only a walk that began after this call is sure to have a job that was added before it.
	before := l.begun.Load()
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.begun.CompareAndSwap(before, before+1) {
		l.entries, l.err = s.walk()
	}
	return l.entries, l.err
}

func (s *Store) walk() ([]Entry, error) {
	entries, err := s.secondary.List()
	if err != nil {
		return nil, err
	}
	folder := os.DirFS(s.dir)
	err = fs.WalkDir(folder, ".", func(id string, found fs.DirEntry, err error) error {
		if errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		if err != nil || strings.HasPrefix(found.Name(), ".") || !hasJobEnding(id) {
			return err
		}
		if info, err := fs.Stat(folder, id); err == nil && info.Mode().IsRegular() {
			entries = append(entries, s.entry(id, info))
		}
		return nil
	})
	if err != nil {
		return nil, fmt.Errorf("read the trusted jobs in %s: %w", s.dir, err)
	}
	slices.SortStableFunc(entries, func(a, b Entry) int { return b.Added.Compare(a.Added) })
	return entries, nil
}

func (s *Store) entry(id string, info fs.FileInfo) Entry {
	return Entry{id, info.Name(), info.Size(), info.ModTime(), s.Path(id), Stem(info.Name())}
}
