package octoprint

import (
	"context"
	"encoding/json"

	"github.com/tellwatt/tellwatt/device"
)

// Upload relies on the status alone for a version of OctoPrint that sends no effectivePrint.
func (d driver) Upload(ctx context.Context, upload device.Upload) error {
	body, err := d.client.UploadForm(ctx, "/api/files/local", upload)
	if err != nil {
		return err
	}
	var response struct{ EffectivePrint *bool }
	if err := json.Unmarshal(body, &response); err != nil {
		return device.NewMalformedError("%w", err)
	}
	if upload.Start && response.EffectivePrint != nil && !*response.EffectivePrint {
		return device.ErrNotStarted
	}
	return nil
}
