package machines

import (
	"context"
	"fmt"
	"time"

	"github.com/tellwatt/tellwatt/internal/bus"
	"github.com/tellwatt/tellwatt/internal/hub/auth"
	"github.com/tellwatt/tellwatt/internal/store"
)

// uploadTimeout allows for a large job on a printer's Wi-Fi, at about 100 kB/s.
const uploadTimeout = 30 * time.Minute

// UploadJob passes a trusted job on to a directory of the printer's host, and starts it if asked.
func (s *Service) UploadJob(ctx context.Context, id, jobID, directory string, start bool) error {
	if err := auth.UpdateWithAudit(ctx, s.Store, "send job", id, fmt.Sprintf("%s (start: %t)", store.FormatJobID(jobID), start), nil); err != nil {
		return err
	}
	_, err := s.SendCommand(ctx, bus.Command{Verb: bus.Upload, Machine: id, Job: jobID, Directory: directory, Start: start, Duration: uploadTimeout})
	return err
}
