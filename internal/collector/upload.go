package collector

import (
	"context"
	"errors"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/tellwatt/tellwatt/device"
	"github.com/tellwatt/tellwatt/internal/bus"
	"github.com/tellwatt/tellwatt/internal/capture"
)

// uploadJob passes a trusted job on to a printer's host, over a connection of its own.
func (c *Collector) uploadJob(ctx context.Context, deviceURLs []string, command bus.Command) error {
	ctx, cancel := context.WithTimeout(ctx, command.Duration)
	defer cancel()
	devices, err := capture.OpenDevices(deviceURLs)
	if err != nil {
		return err
	}
	index := slices.IndexFunc(devices, (*device.Device).CanUpload)
	if index < 0 {
		return errors.New("none of the printer's devices takes uploads")
	}
	c.mirror.waitForSync(ctx)
	job, err := c.jobs.Find(command.Job)
	if err != nil {
		return err
	}
	file, err := os.Open(job.Path())
	if err != nil {
		return err
	}
	defer file.Close()
	err = devices[index].Upload(ctx, device.Upload{Directory: command.Directory, Name: job.Name, Content: io.NewSectionReader(file, 0, job.Bytes), Start: command.Start})
	if err == nil {
		return nil
	}
	// Cura shows only 100 characters, so the device's URL is left out.
	return errors.New(strings.TrimPrefix(err.Error(), devices[index].String()+": "))
}
