package runs

import (
	"context"

	"github.com/tellwatt/tellwatt/internal/domain"
	"github.com/tellwatt/tellwatt/internal/store"
	"github.com/tellwatt/tellwatt/internal/store/certificate"
	"github.com/tellwatt/tellwatt/model"
	"github.com/tellwatt/tellwatt/recording/fileio"
)

// Certificate returns a sealed run's certificate, as one signed HTML page.
func (s *Service) Certificate(ctx context.Context, id string) ([]byte, error) {
	run, page, err := s.readSealedRun(id)
	if err != nil {
		return nil, err
	}
	page.MachineName = s.Machines.Name(run.Machine)
	err = s.readRecording(ctx, run, func(source *fileio.Recording) (err error) {
		if page.Pauses, err = certificate.ListPauses(source.SamplesUntil(ctx)); err == nil && source.Job != nil {
			page.Objects, err = certificate.ListObjects(source.Job)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	// The verdict comes from the record, so it can be certified even if the model no longer loads.
	if err := s.addPlot(ctx, run, &page); err != nil {
		s.Log.Warn("a certificate has no plot", "run", id, "error", err)
		page.CheckError = "The plot and any list of suspect parts are missing, since the recording could not be checked again."
	}
	return page.Sign(s.Key)
}

func (s *Service) readSealedRun(id string) (run store.Run, page certificate.Certificate, err error) {
	s.recordMu.Lock()
	defer s.recordMu.Unlock()
	if run, err = s.Store.Run(id); err != nil {
		return run, page, err
	}
	if !run.Sealed {
		return run, page, domain.Conflict("the certificate is issued once the run has ended")
	}
	files, err := s.verifyRecording(id)
	if err == nil {
		page.Record, err = s.buildRecord(id, files)
	}
	return run, page, err
}

func (s *Service) addPlot(ctx context.Context, run store.Run, page *certificate.Certificate) error {
	if run.Model == "" {
		return nil
	}
	file, err := model.Load(s.Directory.ModelPath(run.Model))
	if err != nil {
		return err
	}
	checked, err := s.Check(ctx, file, run)
	if err == nil {
		page.Plot, page.Cycles = checked.Overview(page.Alerts), checked.Result.Cycles
	}
	return err
}
