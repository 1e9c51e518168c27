// Package prusalink follows a Prusa printer through PrusaLink's API, version 1:
//
//	prusalink://maker:PASSWORD@printer.example
package prusalink

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/tellwatt/tellwatt/device"
	"github.com/tellwatt/tellwatt/device/httpdev"
	"github.com/tellwatt/tellwatt/recording"
)

func init() {
	device.Register(device.Scheme{
		Name: "prusalink", Title: "Prusa printer (PrusaLink)", Example: "prusalink://maker:PASSWORD@printer.example",
		// The printer serves few connections at once, and is slow while it sends a job.
		Source: recording.Host, Timeout: 15 * time.Second, Open: open,
	})
}

const defaultUser = "maker"

type driver struct {
	client       *httpdev.Client
	pollInterval time.Duration
}

func open(address *device.Address) (device.Driver, error) {
	client := httpdev.New(address, httpdev.Defaults{Prefix: address.Path()})
	client.UseDigest(address.User(defaultUser), address.Secret())
	return driver{client, address.PollInterval(time.Second)}, nil
}

type status struct {
	Job *struct {
		ID               int
		Progress         device.Number
		RemainingSeconds device.Number `json:"time_remaining"`
	}
	Printer struct {
		State        string
		Nozzle       device.Number `json:"temp_nozzle"`
		NozzleTarget device.Number `json:"target_nozzle"`
		Bed          device.Number `json:"temp_bed"`
		BedTarget    device.Number `json:"target_bed"`
		// Speed and Flow are in percent. The fan is reported only in rpm.
		Speed, Flow device.Number
	}
}

func (d driver) fetchStatus(ctx context.Context) (status, error) {
	now, err := httpdev.Get[status](ctx, d.client, "/api/v1/status")
	if err == nil && now.Printer.State == "" {
		err = device.NewMalformedError("/api/v1/status gives no state")
	}
	return now, err
}

type job struct {
	ID   int
	File struct {
		// Name is cut to 8.3 letters on a USB stick.
		Name        string
		DisplayName string `json:"display_name"`
		Size        int64
		Refs        struct{ Download string }
	}
}

func (j job) name() string { return cmp.Or(j.File.DisplayName, j.File.Name) }

// fetchCurrentJob returns the zero job if the print has just ended, to which PrusaLink responds 204.
func (d driver) fetchCurrentJob(ctx context.Context) (job, error) {
	var current job
	response, err := d.client.Do(ctx, http.MethodGet, "/api/v1/job", "", "")
	if err != nil || len(response) == 0 {
		return current, err
	}
	if err := json.Unmarshal(response, &current); err != nil {
		return current, device.NewMalformedError("%w", err)
	}
	return current, nil
}

func (d driver) Run(ctx context.Context, emit func(device.Reading)) error {
	var current job
	var runOut runOutDetector
	return device.Poll(ctx, d.pollInterval, func() error {
		now, err := d.fetchStatus(ctx)
		if err != nil {
			return err
		}
		reading := now.buildReading()
		if now.Job == nil {
			current = job{}
		} else if now.Job.ID != current.ID || current.name() == "" {
			if current, err = d.fetchCurrentJob(ctx); err != nil {
				return err
			}
		}
		if reading.State == recording.Running && runOut.update(d.fetchMaterial(ctx), reading.Percent) {
			reading.State = recording.Paused
		}
		reading.File, reading.Size = current.name(), current.File.Size
		emit(reading)
		return nil
	})
}

// states omits IDLE, READY and BUSY. ATTENTION waits for the user, as when filament runs out.
var states = map[string]recording.State{
	"PRINTING": recording.Running, "PAUSED": recording.Paused, "ATTENTION": recording.Paused,
	"FINISHED": recording.Finished, "STOPPED": recording.Stopped, "ERROR": recording.Stopped,
}

func (s status) buildReading() device.Printer {
	buildReading, printer := device.NewPrinter(), s.Printer
	buildReading.Nozzle, buildReading.NozzleTarget = printer.Nozzle.Float(), printer.NozzleTarget.Float()
	buildReading.Bed, buildReading.BedTarget = printer.Bed.Float(), printer.BedTarget.Float()
	buildReading.State, buildReading.Claims = states[printer.State], recording.NewClaims()
	buildReading.Claims.SpeedFactor, buildReading.Claims.FlowFactor = printer.Speed.Float()/100, printer.Flow.Float()/100
	if printer.State == "ERROR" {
		buildReading.Fault = "the printer's state is ERROR"
	}
	if s.Job != nil {
		buildReading.Percent, buildReading.RemainingSeconds = s.Job.Progress.Float(), s.Job.RemainingSeconds.Count()
	} else if buildReading.State == recording.Unannounced || printer.State == "ATTENTION" {
		// A printer may be busy or want attention briefly within a print, so neither ends one.
		buildReading.State, buildReading.Idle = recording.Unannounced, printer.State == "IDLE" || printer.State == "READY"
	}
	return buildReading
}

// runOutDetector recognises a change of filament, during which some firmware still reports PRINTING.
// The only sign is that no material is loaded.
type runOutDetector struct {
	// isUnloaded is set from the progress unloadedPercent on.
	isUnloaded      bool
	unloadedPercent float64
}

// update reports whether the printer waits for filament. A printer that starts or makes progress with
// no material has filament of an unknown type.
func (r *runOutDetector) update(material string, percent float64) bool {
	isUnloaded := material == "---"
	if isUnloaded && !r.isUnloaded {
		r.unloadedPercent = percent
	}
	r.isUnloaded = isUnloaded
	return isUnloaded && percent > 0 && percent == r.unloadedPercent
}

// fetchMaterial returns "" if the printer does not report its material.
func (d driver) fetchMaterial(ctx context.Context) string {
	printer, _ := httpdev.Get[struct{ Telemetry struct{ Material string } }](ctx, d.client, "/api/printer") // The endpoint is optional.
	return printer.Telemetry.Material
}

func (d driver) Pause(ctx context.Context) error {
	now, err := d.fetchStatus(ctx)
	switch {
	case err != nil:
		return err
	case now.Job == nil:
		return device.ErrNotPrinting
	case states[now.Printer.State] == recording.Paused:
		return nil
	}
	_, err = d.client.Do(ctx, http.MethodPut, fmt.Sprintf("/api/v1/job/%d/pause", now.Job.ID), "", "")
	return err
}

// FetchJob asks where the current job is, since only the printer knows its short name.
func (d driver) FetchJob(ctx context.Context, file string) (io.ReadCloser, error) {
	current, err := d.fetchCurrentJob(ctx)
	if err != nil {
		return nil, err
	}
	path := current.File.Refs.Download
	// Without the slash, the printer's text would become part of the host's name.
	if current.name() != file || !strings.HasPrefix(path, "/") {
		return nil, fmt.Errorf("%w: the printer does not offer %q", device.ErrUnavailable, file)
	}
	return d.client.Open(ctx, http.MethodGet, httpdev.EscapePath(path), "", "")
}
