package hub

import (
	"context"
	"errors"
	"time"

	"github.com/tellwatt/tellwatt/internal/hub/auth"
)

// However briefly runs are kept, an unused model and the audit log are kept this long.
const (
	minModelAge = 30 * 24 * time.Hour
	minAuditAge = 365 * 24 * time.Hour
)

// ApplyRetention deletes what retention no longer covers, and the files in NATS that nothing needs.
func (h *Hub) ApplyRetention(ctx context.Context) error {
	db := h.options.Store
	limits, err := db.Settings()
	if err != nil {
		return err
	}
	now, maxAge := time.Now(), time.Duration(limits.KeepDays*24*float64(time.Hour))
	return errors.Join(
		h.Runs.DeleteExpired(ctx, now.Add(-maxAge), int64(limits.KeepGigabytes*1e9)),
		auth.TrimAuditLog(db, now.Add(-max(maxAge, minAuditAge))),
		h.Models.DeleteUnused(ctx, now.Add(-max(maxAge, minModelAge))),
		h.sweepBlobs(ctx), db.Shrink())
}

func (h *Hub) sweepBlobs(ctx context.Context) error {
	unsealed, err := h.options.Store.UnsealedRuns()
	// While the recorder is far behind, runs that it has not read yet may need old files.
	if err != nil || h.Runs.Stats().Lag > time.Hour {
		return err
	}
	inUse, collectors, isRunning := map[string]bool{h.Machines.PriorModelID: true}, map[string]bool{}, map[string]bool{}
	for _, run := range unsealed {
		inUse[run.Header.Job.Hash], inUse[run.Header.HostJob.Hash], isRunning[run.Machine] = true, true, true
	}
	for _, row := range h.Machines.Rows() {
		inUse[row.Model], inUse[h.Machines.MonitorStatus(row.ID).Model], collectors[row.Collector] = true, true, true
		for _, earlier := range row.Earlier {
			inUse[earlier] = inUse[earlier] || isRunning[row.ID]
		}
	}
	for collector := range collectors {
		err = errors.Join(err, h.options.Bus.Jobs(collector).DeleteUnused(ctx, inUse))
	}
	return errors.Join(err, h.options.Bus.Models().DeleteUnused(ctx, inUse))
}
