package moonraker

import (
	"context"
	"encoding/json"

	"github.com/tellwatt/tellwatt/device"
)

// Upload counts a job that Moonraker has put in its queue as started.
func (d *driver) Upload(ctx context.Context, upload device.Upload) error {
	body, err := d.client.UploadForm(ctx, "/server/files/upload", upload)
	if err != nil {
		return err
	}
	var response struct {
		Started *bool `json:"print_started"`
		Queued  bool  `json:"print_queued"`
	}
	if err := json.Unmarshal(body, &response); err != nil {
		return device.NewMalformedError("%w", err)
	}
	if upload.Start && response.Started != nil && !*response.Started && !response.Queued {
		return device.ErrNotStarted
	}
	return nil
}
