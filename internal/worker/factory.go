package worker

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"runtime"
	"time"

	"github.com/hashicorp/golang-lru/v2/expirable"
	"golang.org/x/sync/semaphore"
	"golang.org/x/sync/singleflight"

	"github.com/tellwatt/tellwatt/detect"
	"github.com/tellwatt/tellwatt/gcode"
	"github.com/tellwatt/tellwatt/internal/bus"
	"github.com/tellwatt/tellwatt/internal/syncutil"
	"github.com/tellwatt/tellwatt/model"
)

// monitorFactory creates monitors from the models and jobs in the object stores.
type monitorFactory struct {
	bus     *bus.Bus
	scratch string
	models  cache[*model.File]
	jobs    cache[*gcode.Job]
	// inUse has the jobs that monitors still hold, however long ago they were fetched.
	inUse syncutil.WeakMap[string, gcode.Job]
	// startSlots bounds the jobs in memory when hundreds of machines are taken over at once.
	startSlots *semaphore.Weighted
	// recheckSlots bounds the recordings that the hub uploads at once.
	recheckSlots *semaphore.Weighted
}

func newMonitorFactory(b *bus.Bus, scratch string) *monitorFactory {
	return &monitorFactory{
		bus: b, scratch: scratch, startSlots: semaphore.NewWeighted(int64(16 * runtime.GOMAXPROCS(0))), recheckSlots: semaphore.NewWeighted(8),
		models: cache[*model.File]{values: expirable.NewLRU[string, *model.File](64, nil, time.Hour)},
		jobs:   cache[*gcode.Job]{values: expirable.NewLRU[string, *gcode.Job](32, nil, time.Minute)},
	}
}

// newMonitor starts a run's monitor, in its saved state if it has one. An error that is not
// bus.ErrUnusable is transient.
func (f *monitorFactory) newMonitor(ctx context.Context, address bus.Address, r *run) (*detect.Monitor, error) {
	if err := f.startSlots.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	defer f.startSlots.Release(1)
	file, err := f.models.get(r.Model, func() (*model.File, error) { return f.fetchModel(ctx, r.Model) })
	if err != nil {
		return nil, err
	}
	header, err := r.Filter.Header.Header(func(hash string) (*gcode.Job, error) {
		job, err := f.jobs.get(address.Collector+hash, func() (*gcode.Job, error) {
			return f.inUse.Get(address.Collector+hash, func() (*gcode.Job, error) {
				return f.bus.Jobs(address.Collector).OpenJob(ctx, hash, f.scratch)
			})
		})
		// The hub cannot restore a lost copy of the host's job, and the first monitor has compared it.
		if r.Rechecked && hash != r.Filter.Header.Job.Hash && errors.Is(err, bus.ErrUnusable) {
			return nil, nil
		}
		return job, err
	})
	if err != nil {
		return nil, err
	}
	monitor, err := detect.NewMonitor(file.For(address.Machine), r.ID, header)
	if err == nil && r.MonitorState != nil {
		err = monitor.Restore(r.MonitorState)
	}
	if err != nil {
		return nil, fmt.Errorf("the model %w: %w", bus.ErrUnusable, err)
	}
	return monitor, nil
}

func (f *monitorFactory) fetchModel(ctx context.Context, hash string) (*model.File, error) {
	var data bytes.Buffer
	if err := f.bus.Models().Get(ctx, hash, &data); err != nil {
		return nil, err
	}
	file, err := model.Unmarshal(data.Bytes())
	if err != nil {
		return nil, fmt.Errorf("the model %w: %w", bus.ErrUnusable, err)
	}
	return file, nil
}

// cache keeps the latest values, and fetches each once for all concurrent callers.
type cache[T any] struct {
	values  *expirable.LRU[string, T]
	fetches singleflight.Group
}

func (c *cache[T]) get(key string, fetch func() (T, error)) (T, error) {
	if value, ok := c.values.Get(key); ok {
		return value, nil
	}
	shared, err, _ := c.fetches.Do(key, func() (any, error) {
		value, err := fetch()
		if err == nil {
			c.values.Add(key, value)
		}
		return value, err
	})
	return shared.(T), err
}
