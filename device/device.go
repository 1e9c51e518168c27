// Package device connects to meters, printer hosts and robot controllers.
//
// A device is one URL, such as shelly://plug.example. Each driver is a package that registers its
// URL schemes; import device/all to get every one.
package device

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/url"
	"time"

	"github.com/tellwatt/tellwatt/recording"
)

// Driver speaks one device's protocol.
type Driver interface {
	// Run connects, and emits readings until the device fails or ctx ends. It does not retry, and
	// is called again after a failure. It emits only what the device has just sent, one reading at
	// a time; emit does not block. Run must return promptly when ctx ends, which is also how a
	// silent device is disconnected.
	Run(ctx context.Context, emit func(Reading)) error
}

// Pauser is a driver that can pause its machine. Pausing twice must not resume it.
// Pause may be called while Run is running.
type Pauser interface {
	Pause(ctx context.Context) error
}

// JobFetcher is a driver that can fetch the host's copy of a job, given a Printer reading's File.
// FetchJob may be called while Run is running.
type JobFetcher interface {
	FetchJob(ctx context.Context, file string) (io.ReadCloser, error)
}

// Limitation is something that a device cannot do as it is set up, with what to change.
type Limitation struct{ Message, Advice string }

// LimitationReporter is a driver that knows of limitations that its readings do not show.
// Limitations may be called while Run is running.
type LimitationReporter interface {
	Limitations() []Limitation
}

// Device is a driver with its address. Its errors name the device and hold no secret.
type Device struct {
	address *Address
	scheme  Scheme
	driver  Driver
	timeout time.Duration
}

// Open checks a device's URL. It touches neither the network nor a port.
func Open(rawURL string) (*Device, error) {
	address, err := ParseAddress(rawURL)
	if err != nil {
		return nil, err
	}
	d := &Device{address: address}
	if d.scheme, err = lookUpScheme(address.Scheme()); err != nil {
		return nil, d.wrapError(err)
	}
	if d.timeout = d.scheme.Timeout; d.timeout == 0 {
		d.timeout = defaultTimeout
	}
	if d.driver, err = d.scheme.Open(address); err == nil {
		if d.timeout != NoTimeout {
			d.timeout = address.Duration("timeout", max(d.timeout, 3*address.pollInterval))
		}
		err = address.validateOptions()
	}
	if err != nil {
		return nil, d.wrapError(fmt.Errorf("%w (an example: %s)", err, d.scheme.Example))
	}
	return d, nil
}

// New wraps a driver that lives in this process, such as a simulated machine's. It is shown as
// name://local, and is never stopped for silence.
func New(name string, source recording.Source, driver Driver) *Device {
	address := &Address{url: &url.URL{Scheme: name, Host: "local"}}
	return &Device{address: address, scheme: Scheme{Name: name, Title: name, Source: source, Timeout: NoTimeout}, driver: driver, timeout: NoTimeout}
}

// String returns the URL without its secrets.
func (d *Device) String() string { return d.address.String() }

// Scheme describes the kind of device.
func (d *Device) Scheme() Scheme { return d.scheme }

// Source reports whether the device is a meter, a printer's host or a robot.
func (d *Device) Source() recording.Source { return d.scheme.Source }

// Independent reports whether the user marked a robot's feed, with ?independent=true, as coming
// from sensors that its controller cannot forge.
func (d *Device) Independent() bool { return d.address.independent }

// Run emits readings until ctx ends, or the device fails or falls silent. It never returns nil.
func (d *Device) Run(ctx context.Context, emit func(Reading)) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	watchdog := time.AfterFunc(d.timeout, func() { cancel(fmt.Errorf("%w for %v", ErrReadTimeout, d.timeout)) })
	defer watchdog.Stop()
	err := d.driver.Run(ctx, func(reading Reading) {
		if printer, ok := reading.(Printer); ok {
			reading = printer.dropInvalid()
		}
		if err := reading.validate(); err != nil {
			cancel(err)
		}
		if ctx.Err() == nil {
			watchdog.Reset(d.timeout)
			emit(reading)
		}
	})
	switch {
	case ctx.Err() != nil:
		err = context.Cause(ctx)
	case err == nil || errors.Is(err, io.EOF):
		err = ErrClosed
	}
	return d.wrapError(err)
}

// Limitations returns those that the driver has found so far.
func (d *Device) Limitations() []Limitation {
	if reporter, ok := d.driver.(LimitationReporter); ok {
		return reporter.Limitations()
	}
	return nil
}

// CanPause reports whether Pause is supported.
func (d *Device) CanPause() bool {
	_, ok := d.driver.(Pauser)
	return ok
}

// Pause asks the machine to pause. It returns errors.ErrUnsupported if the driver cannot.
func (d *Device) Pause(ctx context.Context) error {
	pauser, ok := d.driver.(Pauser)
	if !ok {
		return d.wrapError(errors.ErrUnsupported)
	}
	ctx, cancel := context.WithTimeoutCause(ctx, pauseTimeout, ErrReadTimeout)
	defer cancel()
	return d.wrapError(pauser.Pause(ctx))
}

// FetchJob copies the host's copy of a job to dst. It returns errors.ErrUnsupported if the driver cannot.
func (d *Device) FetchJob(ctx context.Context, file string, dst io.Writer) error {
	fetcher, ok := d.driver.(JobFetcher)
	if !ok {
		return d.wrapError(errors.ErrUnsupported)
	}
	body, err := fetcher.FetchJob(ctx, file)
	if err != nil {
		return d.wrapError(err)
	}
	defer body.Close()
	size, err := io.Copy(dst, io.LimitReader(body, maxJobBytes+1))
	if size > maxJobBytes {
		err = NewMalformedError("the job is larger than %d MiB", maxJobBytes>>20)
	}
	return d.wrapError(err)
}

const (
	defaultTimeout = 5 * time.Second
	// Klipper responds to a pause only when its PAUSE macro has parked the head.
	pauseTimeout = 60 * time.Second
	maxJobBytes  = 1 << 30
)

func (d *Device) wrapError(err error) error {
	if err == nil {
		return nil
	}
	return &deviceError{d.String() + ": " + d.address.redactSecret(err.Error()), err}
}
