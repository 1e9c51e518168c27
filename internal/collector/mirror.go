package collector

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"sync"

	"github.com/tellwatt/tellwatt/internal/bus"
	"github.com/tellwatt/tellwatt/internal/capture/jobs"
	"github.com/tellwatt/tellwatt/internal/syncutil"
)

// mirror keeps a directory equal to the hub's trusted jobs. While the link is down it stays as it is.
type mirror struct {
	bus    *bus.Bus
	copies *jobs.Store

	listChanged, attempted syncutil.Broadcaster

	mu sync.Mutex
	// latestList is the hash of the hub's latest list, and last that of the last one tried.
	latestList, attemptedList string
}

func (m *mirror) setList(list string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	// A hub that has just started has no list yet.
	if m.copies != nil && list != "" && list != m.latestList {
		m.latestList = list
		m.listChanged.Broadcast()
	}
}

func (m *mirror) state() (latestList string, attempted bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.latestList, m.latestList == m.attemptedList
}

func (m *mirror) run(ctx context.Context, log *slog.Logger) {
	syncutil.OnBroadcast(ctx, log, "fetch the hub's jobs", &m.listChanged, func() error {
		latestList, _ := m.state()
		if latestList == "" {
			return nil
		}
		err := m.syncJobs(ctx, latestList)
		m.mu.Lock()
		defer m.mu.Unlock()
		m.attemptedList = latestList
		m.attempted.Broadcast()
		return err
	})
}

// waitForSync waits for jobs that are on their way. Without them a print could be held to an older version.
func (m *mirror) waitForSync(ctx context.Context) {
	for ctx.Err() == nil {
		next := m.attempted.Subscribe()
		if _, attempted := m.state(); attempted {
			return
		}
		select {
		case <-ctx.Done():
		case <-next:
		}
	}
}

func (m *mirror) syncJobs(ctx context.Context, hash string) error {
	list, err := m.bus.JobList(ctx, hash)
	if err != nil {
		return err
	}
	local, err := m.copies.List()
	if err != nil {
		return err
	}
	missing := map[string]bus.TrustedJob{}
	for _, job := range list {
		missing[job.ID] = job
	}
	for _, entry := range local {
		if job, listed := missing[entry.ID]; !listed {
			err = errors.Join(err, entry.Delete())
		} else if job.Bytes == entry.Bytes && job.Added.Equal(entry.Added) {
			delete(missing, entry.ID)
		}
	}
	for _, job := range list {
		if _, needed := missing[job.ID]; !needed {
			continue
		}
		failure := m.copies.Put(jobs.Entry{ID: job.ID, Added: job.Added}, func(w io.Writer) error { return m.bus.Trusted().Get(ctx, job.Hash, w) })
		if err = errors.Join(err, failure); failure != nil && (ctx.Err() != nil || !m.bus.Connected()) {
			break
		}
	}
	return err
}
