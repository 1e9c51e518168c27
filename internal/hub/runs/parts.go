package runs

import (
	"context"

	"github.com/tellwatt/tellwatt/detect"
	"github.com/tellwatt/tellwatt/internal/domain"
	"github.com/tellwatt/tellwatt/model"
	"github.com/tellwatt/tellwatt/recording"
)

// ListSuspectParts returns the cycles of a robot's run so far that are not clean. Cycles are not
// stored, so it checks the recording again with the model that monitored it.
func (s *Service) ListSuspectParts(ctx context.Context, id string) ([]detect.Cycle, error) {
	run, err := s.Get(id)
	if err != nil {
		return nil, err
	}
	if run.Header.Kind != recording.Robot || run.Model == "" {
		return nil, domain.Conflict("only a robot's run that was checked has a verdict for each part")
	}
	file, err := model.Load(s.Directory.ModelPath(run.Model))
	if err != nil {
		return nil, err
	}
	rechecked, err := s.Check(ctx, file, run.Run)
	cycles := rechecked.Result.Cycles
	// The live monitor also had the end of the previous run, so it may have found more.
	for _, alert := range run.Findings {
		for i, cycle := range cycles {
			if cycle.Verdict == detect.Clean && cycle.Start < alert.Time && cycle.End > alert.Time {
				cycles[i].Verdict, cycles[i].Causes = detect.Tampered, []detect.Cause{alert.Cause}
			}
		}
	}
	return detect.SuspectCycles(cycles), err
}
