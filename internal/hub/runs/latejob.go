package runs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/tellwatt/tellwatt/detect"
	"github.com/tellwatt/tellwatt/internal/capture/jobs"
	"github.com/tellwatt/tellwatt/internal/domain"
	"github.com/tellwatt/tellwatt/internal/hub/auth"
	"github.com/tellwatt/tellwatt/internal/report"
	"github.com/tellwatt/tellwatt/internal/store"
	"github.com/tellwatt/tellwatt/internal/store/datadir"
	"github.com/tellwatt/tellwatt/model"
	"github.com/tellwatt/tellwatt/recording"
)

// lateJobWindow is how long after a run was stored its job may still be added.
const lateJobWindow = 7 * 24 * time.Hour

// ApplyLateJobs checks again each recent print whose host's copy has become a trusted job since it
// began. Only equal content counts, since a job of the same name may be a later revision. It must not
// be called concurrently.
func (s *Service) ApplyLateJobs(ctx context.Context) error {
	candidates, err := s.Store.RunsAwaitingJob(time.Now().Add(-lateJobWindow))
	if err != nil || len(candidates) == 0 {
		return err
	}
	entries, err := s.Jobs.List()
	if err != nil || len(entries) == 0 {
		return err
	}
	previous := s.lateJobAttempts
	s.lateJobAttempts = map[string]time.Time{}
	for _, run := range candidates {
		// Each job is tried once for a run, so that a failure is not repeated at each poll.
		for _, entry := range entries {
			if !entry.Added.After(cmp.Or(previous[run.ID], run.Started)) {
				break
			}
			// As at the start of a print, another job's content under a trusted name is no match.
			if jobs.Stem(entry.Name) != jobs.Stem(run.Header.HostJob.Name) && (!run.Header.IsJobless() || !entry.HasHash(run.Header.HostJob.Hash)) {
				continue
			}
			if job, _, findErr := s.Jobs.Find(entry.ID); findErr == nil && domain.NewJobRef("", job).Hash == run.Header.HostJob.Hash {
				if applyErr := s.applyLateJob(ctx, run, entry); applyErr != nil {
					err = errors.Join(err, fmt.Errorf("run %s: %w", run.ID, applyErr))
				}
				break
			}
		}
		if entries[0].Added.After(run.Started) {
			s.lateJobAttempts[run.ID] = entries[0].Added
		}
	}
	return err
}

func (s *Service) applyLateJob(ctx context.Context, run store.Run, entry jobs.Entry) error {
	if _, err := s.verifyRecording(run.ID); err != nil {
		return err
	}
	file, err := model.Load(s.Directory.ModelPath(run.Model))
	if err != nil {
		return err
	}
	draft, err := s.writeLateDraft(ctx, run)
	if err != nil {
		return err
	}
	defer draft.Remove() //nolint:errcheck // The next start clears the scratch directory.
	source, err := openRecording(draft, run)
	if err != nil {
		return err
	}
	checked, err := report.Check(ctx, file.For(run.Machine), run.ID, source)
	if err != nil {
		return err
	}
	s.recordMu.Lock()
	defer s.recordMu.Unlock()
	size, err := s.Directory.ReplaceFiles(draft, run.ID)
	if err != nil {
		return err
	}
	err = auth.UpdateWithAudit(ctx, s.Store, "apply late job", run.Machine, store.FormatJobID(entry.ID)+" for "+run.Title(), func(tx store.Tx) error {
		return upsertRun(tx, run.ID, "", func(run *store.Run) error {
			run.LateJob = &domain.LateJob{Added: entry.Added.UTC(), PreviousVerdict: run.Assessment.Verdict}
			run.Header.Job, run.Bytes = domain.JobRef{Name: entry.Name, Hash: run.Header.HostJob.Hash}, size
			return s.replaceFindings(ctx, tx, run, checked.Result)
		})
	})
	if err != nil {
		return err
	}
	return s.sealRecording(run.ID)
}

// writeLateDraft copies a recording with the host's copy as its trusted job, and its lines counted in that.
func (s *Service) writeLateDraft(ctx context.Context, run store.Run) (datadir.RunDirectory, error) {
	source, err := openRecording(s.Directory.Run(run.ID), run)
	if err != nil {
		return "", err
	}
	if source.HostJob == nil {
		return "", errors.New("the recording lacks the host's copy of the job")
	}
	header := source.Header
	header.Job = source.HostJob
	mapLine, err := jobs.NewLineMapper(cmp.Or(source.Job, source.HostJob), source.HostJob)
	if err != nil {
		return "", err
	}
	return s.Directory.WriteDraft(header, func(yield func(*recording.Sample, error) bool) {
		for sample, err := range source.SamplesUntil(ctx) {
			if err == nil {
				sample.Report.Line = mapLine(sample.Report.Line)
			}
			if !yield(sample, err) {
				return
			}
		}
	})
}

func (s *Service) replaceFindings(ctx context.Context, tx store.Tx, run *store.Run, result detect.Result) error {
	row, _ := s.Machines.Row(run.Machine) // A deleted machine is muted.
	row.ID, run.Assessment, run.Alerts = run.Machine, &result.Assessment, len(result.Alerts)
	run.Good = run.Good && run.Alerts == 0
	err := s.Alerts.Replace(ctx, tx, row, *run, result.Alerts)
	lateNotice := detect.Notice{
		Time: float64(run.Ended.Unix() + 1), Kind: "job",
		Message: "The trusted job was added late, and the recording was checked again. Earlier notices include those of the first check.",
	}
	for _, notice := range append(result.Notices, lateNotice) {
		_, addErr := tx.AddNotice(run.ID, notice)
		err = errors.Join(err, addErr)
	}
	return err
}
