package device

import (
	"context"
	"errors"
	"io"
)

// Upload is a job to store on a printer's host.
type Upload struct {
	// Directory is relative to the host's directory of jobs, with forward slashes. It may be empty.
	Directory, Name string
	Content         *io.SectionReader
	// Start asks the host to print it.
	Start bool
}

// Uploader is a driver that can store a job on its host. It replaces a file of the same name.
// Upload may be called while Run is running.
type Uploader interface {
	Upload(ctx context.Context, upload Upload) error
}

// ErrNotStarted means that a host has stored a job, but has not started it as it was asked to.
var ErrNotStarted = errors.New("stored but not started: the printer is busy or not ready")

// CanUpload reports whether Upload is supported.
func (d *Device) CanUpload() bool {
	_, ok := d.driver.(Uploader)
	return ok
}

// Upload stores a job on the host. It returns errors.ErrUnsupported if the driver cannot.
func (d *Device) Upload(ctx context.Context, upload Upload) error {
	uploader, ok := d.driver.(Uploader)
	if !ok {
		return d.wrapError(errors.ErrUnsupported)
	}
	return d.wrapError(uploader.Upload(ctx, upload))
}
