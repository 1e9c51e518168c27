package runs

import (
	"archive/zip"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"strings"

	"github.com/tellwatt/tellwatt/detect"
	"github.com/tellwatt/tellwatt/gcode"
	"github.com/tellwatt/tellwatt/internal/bus"
	"github.com/tellwatt/tellwatt/internal/domain"
	"github.com/tellwatt/tellwatt/internal/report"
	"github.com/tellwatt/tellwatt/internal/store"
	"github.com/tellwatt/tellwatt/internal/store/datadir"
	"github.com/tellwatt/tellwatt/internal/store/signing"
	"github.com/tellwatt/tellwatt/model"
	"github.com/tellwatt/tellwatt/recording"
	"github.com/tellwatt/tellwatt/recording/fileio"
)

// checkSlots limits concurrent checks of stored runs, so that they cannot starve the monitors.
var checkSlots = make(chan struct{}, 2)

// SignedRecord returns a run's signed record.
func (s *Service) SignedRecord(id string) ([]byte, error) {
	run, err := s.Store.Run(id)
	if err != nil {
		return nil, err
	}
	if !run.Sealed {
		return nil, domain.Conflict("the record is signed once the run has ended")
	}
	return fs.ReadFile(s.Directory.Run(id).Files(), signing.FileName)
}

// Job returns a run's trusted job.
func (s *Service) Job(ctx context.Context, id string) (*gcode.Job, error) {
	run, err := s.Store.Run(id)
	if err != nil {
		return nil, err
	}
	var job *gcode.Job
	if run.Recorded {
		var source *fileio.Recording
		if source, err = openRecording(s.Directory.Run(id), run); err == nil {
			job = source.Job
		}
	} else if run.Header.Job.Hash != "" {
		job, err = s.Bus.Jobs(run.Intake.Collector).OpenJob(ctx, run.Header.Job.Hash, s.Directory.Path(datadir.Scratch))
	}
	if job == nil && (err == nil || errors.Is(err, bus.ErrUnusable)) {
		return nil, fmt.Errorf("the job of run %s %w", id, domain.ErrNotFound)
	}
	return job, err
}

// WriteRecording writes a zip file of a run's recording so far, with its record if it has one. It
// calls open only if the recording is available.
func (s *Service) WriteRecording(ctx context.Context, id string, open func() io.Writer) error {
	run, err := s.Store.Run(id)
	if err != nil {
		return err
	}
	return s.withRecording(ctx, run, func(directory datadir.RunDirectory) error {
		archive := zip.NewWriter(open())
		if err := archive.AddFS(directory.Files()); err != nil {
			return err
		}
		return archive.Close()
	})
}

// Report returns a run's report so far, as one self-contained HTML page. It checks the recording
// again, with the model that monitored it or else the machine's current one.
func (s *Service) Report(ctx context.Context, id string) ([]byte, error) {
	run, err := s.Get(id)
	if err != nil {
		return nil, err
	}
	row, _ := s.Machines.Row(run.Machine)
	hash := cmp.Or(run.Model, row.Model)
	if hash == "" {
		return nil, domain.Conflict("a report needs a model; train this machine first")
	}
	file, err := model.Load(s.Directory.ModelPath(hash))
	if err != nil {
		return nil, err
	}
	rechecked, err := s.Check(ctx, file, run.Run)
	if err != nil {
		return nil, err
	}
	limitVerdict(&rechecked.Result, run)
	names := []string{s.Machines.Name(run.Machine), cmp.Or(run.Header.Job.Name, run.Header.HostJob.Name), run.Order, "run " + run.ID}
	rechecked.Name = strings.Join(slices.DeleteFunc(names, func(name string) bool { return name == "" }), " · ")
	return rechecked.HTML()
}

// limitVerdict keeps the result of a later check from certifying more than the run's own verdict does.
func limitVerdict(result *detect.Result, run Run) {
	switch {
	case result.Verdict == detect.Tampered:
	case run.Assessment == nil:
		result.Verdict, result.NotChecked = detect.Inconclusive, append(result.NotChecked, "The run has not ended yet.")
	case run.Assessment.Verdict != detect.Clean:
		result.Assessment = *run.Assessment
		for _, alert := range run.Findings {
			if !alert.Carried && !alert.Superseded {
				result.Alerts = append(result.Alerts, alert.Alert)
			}
		}
	}
}

// Check checks a run's recording so far with a model.
func (s *Service) Check(ctx context.Context, file *model.File, run store.Run) (checked report.Report, err error) {
	select {
	case checkSlots <- struct{}{}:
		defer func() { <-checkSlots }()
	case <-ctx.Done():
		return checked, ctx.Err()
	}
	err = s.readRecording(ctx, run, func(source *fileio.Recording) (err error) {
		checked, err = report.Check(ctx, file.For(run.Machine), run.ID, source)
		return err
	})
	return checked, err
}

// Load reads a run's recording so far into memory. It keeps at most maxSamples of a robot's, unless that is 0.
func (s *Service) Load(ctx context.Context, run store.Run, maxSamples int) (loaded recording.Run, err error) {
	err = s.readRecording(ctx, run, func(source *fileio.Recording) (err error) {
		loaded, err = source.LoadExcerpt(ctx, maxSamples)
		return err
	})
	return loaded, err
}

func (s *Service) readRecording(ctx context.Context, run store.Run, read func(*fileio.Recording) error) error {
	return s.withRecording(ctx, run, func(directory datadir.RunDirectory) error {
		source, err := openRecording(directory, run)
		if err == nil {
			err = read(source)
		}
		if err != nil {
			return domain.Invalid("%s: %s", run.Title(), directory.RedactPath(err))
		}
		return nil
	})
}

// withRecording calls use with a run's files: the stored ones, or a temporary copy of what it has so far.
func (s *Service) withRecording(ctx context.Context, run store.Run, use func(datadir.RunDirectory) error) error {
	if run.Header.Kind == "" {
		return domain.Conflict("the run's samples are still on their way")
	}
	if !run.Recorded {
		if err := s.Flush(); err != nil {
			return err
		}
		draft, err := s.writeDraft(ctx, run)
		if err != nil {
			return err
		}
		defer draft.Remove() //nolint:errcheck // The next start clears the scratch directory.
		// If the run has been stored meanwhile, its chunks may have been deleted while the draft was written.
		if run, err = s.Store.Run(run.ID); err != nil {
			return err
		}
		if !run.Recorded {
			return use(draft)
		}
	}
	return use(s.Directory.Run(run.ID))
}

func openRecording(directory datadir.RunDirectory, run store.Run) (*fileio.Recording, error) {
	source, err := fileio.Open(directory.Recording(run.Header.Kind), fileio.Options{Channels: run.Header.Layout.Channels})
	if err == nil {
		source.Independent = run.Header.Independent
	}
	return source, err
}
