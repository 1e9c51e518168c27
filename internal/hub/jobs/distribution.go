package jobs

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io"
	"io/fs"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/tellwatt/tellwatt/internal/bus"
	"github.com/tellwatt/tellwatt/internal/capture/jobs"
	"github.com/tellwatt/tellwatt/internal/syncutil"
)

// pollInterval is how often the directory of jobs is read, since slicers and people write to it too.
const pollInterval = time.Second

// distribution is which of the hub's jobs have been published to a fleet's collectors.
type distribution struct {
	mu sync.Mutex
	// hashes names the files that are in NATS.
	hashes map[jobs.Entry]string
	list   []bus.TrustedJob
	// listHash is empty until the first list is in NATS.
	listHash string
	isSwept  bool
}

// Distribute publishes the directory of jobs as it changes, until ctx ends.
func (s *Service) Distribute(ctx context.Context) {
	for ctx.Err() == nil {
		syncutil.RetryUntilSuccess(ctx, s.Log, "distribute the jobs", func() error { return errors.Join(s.publishJobs(ctx), s.sweepJobs(ctx)) })
		syncutil.Sleep(ctx, pollInterval)
	}
}

// propagateChange publishes a change before its request returns, so that a print can start at once. What
// fails is left to Distribute.
func (s *Service) propagateChange(ctx context.Context) {
	if s.Fleet && s.Bus.Connected() {
		_ = s.publishJobs(ctx)
	}
}

func (s *Service) publishJobs(ctx context.Context) error {
	d := &s.distribution
	d.mu.Lock()
	defer d.mu.Unlock()
	entries, err := s.List()
	if err != nil {
		return err
	}
	hashes, list := map[jobs.Entry]string{}, []bus.TrustedJob{}
	var readErr error
	for _, entry := range entries {
		hash := d.hashes[entry]
		if hash == "" {
			hash, err = s.uploadJob(ctx, entry)
			if _, isPathError := errors.AsType[*fs.PathError](err); isPathError {
				readErr = errors.Join(readErr, err) // The other jobs must not wait for it.
				continue
			} else if err != nil {
				return err
			}
		}
		// Every file system that a collector is likely to have keeps milliseconds.
		hashes[entry], list = hash, append(list, bus.TrustedJob{ID: entry.ID, Bytes: entry.Bytes, Added: entry.Added.Truncate(time.Millisecond), Hash: hash})
	}
	if d.hashes = hashes; d.listHash != "" && slices.Equal(list, d.list) {
		return readErr
	}
	hash, err := s.Bus.PutJobList(ctx, list)
	if err != nil {
		return err
	}
	d.list, d.listHash, d.isSwept = list, hash, false
	s.Machines.SetJobList(hash)
	return readErr
}

func (s *Service) uploadJob(ctx context.Context, entry jobs.Entry) (string, error) {
	file, err := os.Open(entry.Path())
	if err != nil {
		return "", err
	}
	defer file.Close()
	sum := sha256.New()
	size, err := io.Copy(sum, file)
	if err != nil {
		return "", err
	}
	hash := hex.EncodeToString(sum.Sum(nil))
	// Someone may still be copying it into the directory.
	return hash, s.Bus.Trusted().Put(ctx, hash, io.NewSectionReader(file, 0, size))
}

// sweepJobs deletes from NATS the jobs that have been removed, and the earlier lists.
func (s *Service) sweepJobs(ctx context.Context) error {
	d := &s.distribution
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.isSwept || d.listHash == "" {
		return nil
	}
	inUse := map[string]bool{d.listHash: true}
	for _, hash := range d.hashes {
		inUse[hash] = true
	}
	err := s.Bus.Trusted().DeleteUnused(ctx, inUse)
	d.isSwept = err == nil
	return err
}
