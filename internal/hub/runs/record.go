package runs

import (
	"bufio"
	"context"
	"errors"
	"io"
	"io/fs"
	"path/filepath"
	"regexp"
	"strings"
	"unicode"

	"github.com/google/renameio/v2/maybe"

	"github.com/tellwatt/tellwatt/detect"
	"github.com/tellwatt/tellwatt/internal/domain"
	"github.com/tellwatt/tellwatt/internal/hub/auth"
	"github.com/tellwatt/tellwatt/internal/store"
	"github.com/tellwatt/tellwatt/internal/store/signing"
)

// jobFileName is the trusted job's name in a recording.
const jobFileName = "job.gcode"

// buildRecord returns what the database holds of a run with an assessment. files holds its recording's hashes.
func (s *Service) buildRecord(id string, files map[string]string) (signing.Record, error) {
	run, err := s.Get(id)
	if err != nil {
		return signing.Record{}, err
	}
	record := signing.Record{
		Run: run.ID, Machine: run.Machine, Kind: run.Header.Kind, Started: run.Started, Ended: run.Ended, Files: files,
		JobName: run.Header.Job.Name, Job: run.Header.Job.Hash, Model: run.Model, Assessment: *run.Assessment, Alerts: []detect.Alert{},
		Notices: run.Notices, Order: run.Order, LateJob: run.LateJob, Tolerances: run.Header.Tolerances,
	}
	for _, alert := range run.Findings {
		switch {
		case alert.Superseded:
			continue
		case alert.Carried:
			record.Carried = append(record.Carried, alert.Alert)
		default:
			record.Alerts = append(record.Alerts, alert.Alert)
		}
		if alert.State == store.AlertAccepted {
			record.Accepted = append(record.Accepted, signing.Acceptance{Alert: alert.ID, By: alert.ClosedBy, Time: alert.Closed})
		}
	}
	return record, nil
}

// writeRecord signs and stores a run's record. The caller holds recordMu.
func (s *Service) writeRecord(id string, files map[string]string) error {
	record, err := s.buildRecord(id, files)
	if err != nil {
		return err
	}
	signed, err := s.Key.SignRecord(record)
	if err != nil {
		return err
	}
	return maybe.WriteFile(filepath.Join(string(s.Directory.Run(id)), signing.FileName), signed, 0o644)
}

// sealRecording writes the record of a run's files as they are now. The caller holds recordMu.
func (s *Service) sealRecording(id string) error {
	files, err := signing.HashFiles(s.Directory.Run(id).Files())
	if err != nil {
		return err
	}
	return s.writeRecord(id, files)
}

// verifyRecording returns the hashes of a sealed run's files, unless they differ from the signed ones.
func (s *Service) verifyRecording(id string) (map[string]string, error) {
	directory := s.Directory.Run(id)
	record, _, err := s.Key.Check(string(directory))
	if err != nil {
		return nil, domain.Conflict("the stored record of run %s cannot be signed again: %s", id, directory.RedactPath(err))
	}
	return record.Files, nil
}

// RefreshRecord signs a run's record again, after its order number or an acceptance has changed.
// It does nothing if the run has no record yet.
func (s *Service) RefreshRecord(id string) error {
	s.recordMu.Lock()
	defer s.recordMu.Unlock()
	if _, err := fs.Stat(s.Directory.Run(id).Files(), signing.FileName); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	files, err := s.verifyRecording(id)
	if err != nil {
		return err
	}
	return s.writeRecord(id, files)
}

// SetOrder sets a run's part or order number. An empty one removes it.
func (s *Service) SetOrder(ctx context.Context, id, order string) error {
	if order = strings.TrimSpace(order); !isValidOrder(order) {
		return domain.InvalidField("order", "%.20q… has %d bytes, expected one line of up to %d", order, len(order), domain.MaxNameBytes)
	}
	run, err := s.Store.Run(id)
	if err != nil {
		return err
	}
	err = auth.UpdateWithAudit(ctx, s.Store, "set order number", run.Machine, run.Title()+": "+order, func(tx store.Tx) error {
		return updateRun(tx, id, func(run *store.Run) { run.Order = order })
	})
	if err != nil {
		return err
	}
	return s.RefreshRecord(id)
}

func isValidOrder(order string) bool {
	return len(order) <= domain.MaxNameBytes && strings.ToValidUTF8(order, "") == order && !strings.ContainsFunc(order, unicode.IsControl)
}

// orderComment also matches the slicer's notes, in which a line break is written as \n.
var orderComment = regexp.MustCompile(`(?i)^\s*;\s*(?:notes = "?)?order(?:[ _]number)?\s*[:=]([^\\"]*)`)

// readOrder returns the order number in the comments of a stored run's trusted job, or "".
func (s *Service) readOrder(id string) string {
	job, err := s.Directory.Run(id).Files().Open(jobFileName)
	if err != nil {
		return ""
	}
	defer job.Close()
	return findOrder(job)
}

// findOrder returns the order number in a job's comments, or "".
func findOrder(text io.Reader) string {
	lines := bufio.NewReader(text)
	for {
		line, err := lines.ReadSlice('\n')
		if match := orderComment.FindSubmatch(line); match != nil {
			if order := strings.TrimSpace(string(match[1])); order != "" && isValidOrder(order) {
				return order
			}
		}
		if err != nil && !errors.Is(err, bufio.ErrBufferFull) {
			return ""
		}
	}
}
