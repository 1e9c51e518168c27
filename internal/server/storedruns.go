package server

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/tellwatt/tellwatt/internal/bus"
	"github.com/tellwatt/tellwatt/internal/capture/jobs"
	"github.com/tellwatt/tellwatt/internal/domain"
	"github.com/tellwatt/tellwatt/internal/store"
	"github.com/tellwatt/tellwatt/internal/store/datadir"
)

// storedRunService gives workers what the hub has recorded of a run, so that they can check it again.
type storedRunService struct {
	db        *store.Store
	bus       *bus.Bus
	jobs      *jobs.Store
	directory datadir.Directory
}

func (s storedRunService) handleQuery(ctx context.Context, query bus.StoredRunQuery) (stored bus.StoredRun, err error) {
	run, err := s.findRun(query)
	switch {
	case errors.Is(err, domain.ErrNotFound) || err == nil && (run.Machine != query.Machine || run.Header.Kind == ""):
		return stored, nil
	case err != nil || run.Assessment != nil:
		return bus.StoredRun{ID: run.ID, Assessed: true}, err
	}
	stored = bus.StoredRun{ID: run.ID, Model: run.Model, Ended: !run.Ended.IsZero()}
	if stored.Number, _, err = s.db.LastChunk(run.ID); err != nil || query.Run == "" {
		return stored, err
	}
	alerts, err := s.db.Alerts(store.AlertFilter{Run: run.ID})
	for _, alert := range alerts.Items {
		if !alert.Carried {
			stored.Alerts = append(stored.Alerts, alert.Alert)
		}
	}
	notices, noticesErr := s.db.Notices(run.ID)
	hash, samplesErr := s.uploadSamples(ctx, run.ID, stored.Number)
	stored.Header, stored.Notices, stored.Samples = run.Header, notices, hash
	return stored, errors.Join(err, noticesErr, samplesErr, s.uploadInputs(ctx, run))
}

func (s storedRunService) findRun(query bus.StoredRunQuery) (store.Run, error) {
	if query.Run != "" {
		return s.db.Run(query.Run)
	}
	unsealed, err := s.db.UnsealedRunsOf(query.Machine)
	if len(unsealed) == 0 {
		return store.Run{}, cmp.Or(err, domain.ErrNotFound)
	}
	return unsealed[len(unsealed)-1], nil
}

// uploadSamples puts the run's chunks up to the batch lastNumber into one blob, and returns its hash.
// It reads them twice, so that a long run is never in memory.
func (s storedRunService) uploadSamples(ctx context.Context, run string, lastNumber uint64) (string, error) {
	sum := sha256.New()
	chunkCount, err := s.writeChunks(sum, run, -1)
	if number, _, lastErr := s.db.LastChunk(run); err != nil || number != lastNumber {
		return "", cmp.Or(err, lastErr, fmt.Errorf("run %s grew while it was read", run))
	}
	hash := hex.EncodeToString(sum.Sum(nil))
	reader, writer := io.Pipe()
	defer reader.Close()
	go func() {
		_, err := s.writeChunks(writer, run, chunkCount)
		writer.CloseWithError(err)
	}()
	return hash, s.bus.Models().Put(ctx, hash, reader)
}

// writeChunks writes the first limit chunks, or all if limit is negative.
func (s storedRunService) writeChunks(w io.Writer, run string, limit int) (count int, _ error) {
	for chunk, err := range s.db.Chunks(run) {
		if err != nil || count == limit {
			return count, err
		}
		if _, err := w.Write(chunk); err != nil {
			return count, err
		}
		count++
	}
	return count, nil
}

// uploadInputs puts the run's model and trusted job back, in case the object stores were lost. The
// worker reports what is still missing.
func (s storedRunService) uploadInputs(ctx context.Context, run store.Run) error {
	if file, err := os.Open(s.directory.ModelPath(run.Model)); err == nil {
		if err := errors.Join(s.bus.Models().Put(ctx, run.Model, file), file.Close()); err != nil {
			return err
		}
	}
	job := run.Header.Job
	if trusted, err := s.jobs.Find(job.Name); err == nil && domain.NewJobRef(job.Name, trusted.Job) == job {
		return s.bus.Jobs(run.Intake.Collector).Put(ctx, job.Hash, trusted.Job.Text())
	}
	return nil
}

// restoreInputs refills new object stores for the runs that are not yet stored.
func (s storedRunService) restoreInputs(ctx context.Context, storage bus.Storage) error {
	runs, err := s.db.UnsealedRuns()
	for _, run := range runs {
		if run.Header.Kind != "" {
			err = errors.Join(err, s.bus.Jobs(run.Intake.Collector).Prepare(ctx, storage), s.uploadInputs(ctx, run))
		}
	}
	return err
}
