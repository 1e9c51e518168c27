package prusalink

import (
	"context"
	"fmt"
	"net/http"
	"path"

	"github.com/tellwatt/tellwatt/device"
	"github.com/tellwatt/tellwatt/device/httpdev"
)

// Upload stores the job on the first writable storage.
func (d driver) Upload(ctx context.Context, upload device.Upload) error {
	response, err := httpdev.Get[struct {
		Storages []struct {
			Path      string
			Available *bool
			ReadOnly  bool `json:"read_only"`
		} `json:"storage_list"`
	}](ctx, d.client, "/api/v1/storage")
	if err != nil {
		return err
	}
	header := http.Header{"Content-Type": {"text/x.gcode"}, "Overwrite": {"?1"}}
	if upload.Start { // Some versions take any value of this header as true.
		header.Set("Print-After-Upload", "?1")
	}
	for _, storage := range response.Storages {
		if !storage.ReadOnly && (storage.Available == nil || *storage.Available) {
			return d.client.PutFile(ctx, "/api/v1/files"+httpdev.EscapePath(path.Join("/", storage.Path, upload.Directory, upload.Name)), header, upload.Content)
		}
	}
	return fmt.Errorf("%w: the printer has no writable storage; insert a USB drive", device.ErrUnavailable)
}
