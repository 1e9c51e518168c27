// Package devicetest runs a device in a test.
package devicetest

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/tellwatt/tellwatt/device"
	"github.com/tellwatt/tellwatt/device/fake"
)

// Timeout is how long a test waits for something on a busy computer.
const Timeout = time.Minute

// Serve shows a machine by the fake of that name until the test ends, and returns its URL.
func Serve(t testing.TB, name string, machine *fake.Machine) string {
	t.Helper()
	spec, _ := fake.Named(name)
	url, err := spec.Serve(t.Context(), machine)
	if err != nil {
		t.Fatal(err)
	}
	return url
}

// ServeScript serves HTTP on loopback until the test ends, and returns host:port. Each path gives its
// responses in turn and then repeats the last. A response of three digits is a status.
func ServeScript(t testing.TB, responses map[string][]string) string {
	var mu sync.Mutex
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		mu.Lock()
		defer mu.Unlock()
		remaining := responses[r.URL.Path]
		if remaining == nil {
			remaining = []string{"404"}
		} else if len(remaining) > 1 {
			responses[r.URL.Path] = remaining[1:]
		}
		if status, err := strconv.Atoi(remaining[0]); err == nil {
			w.WriteHeader(status)
			return
		}
		fmt.Fprint(w, remaining[0])
	}))
	t.Cleanup(server.Close)
	return server.Listener.Addr().String()
}

// Open returns the device with that URL.
func Open(t testing.TB, url string) *device.Device {
	t.Helper()
	opened, err := device.Open(url)
	if err != nil {
		t.Fatal(err)
	}
	return opened
}

// Run is one run of a device.
type Run struct {
	t        testing.TB
	readings chan device.Reading
	cancel   context.CancelFunc
	err      error
}

// Start runs a device until it fails, Stop is called or the test ends.
func Start(t testing.TB, url string) *Run {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), Timeout)
	opened, run := Open(t, url), &Run{t: t, readings: make(chan device.Reading, 1<<16), cancel: cancel}
	go func() {
		defer close(run.readings)
		run.err = opened.Run(ctx, func(reading device.Reading) { run.readings <- reading })
	}()
	t.Cleanup(run.Stop)
	return run
}

// Stop ends the run and waits for it.
func (r *Run) Stop() {
	r.cancel()
	_, _ = r.End()
}

// Pending returns the number of readings not yet taken.
func (r *Run) Pending() int { return len(r.readings) }

// End waits until the device fails, and returns the readings not yet taken and the error.
func (r *Run) End() (rest []device.Reading, err error) {
	for reading := range r.readings {
		rest = append(rest, reading)
	}
	return rest, r.err
}

// WaitForReading returns the next reading of a type that satisfies a condition.
func WaitForReading[T device.Reading](r *Run, expected func(T) bool) (found T) {
	r.t.Helper()
	for reading := range r.readings {
		if typed, ok := reading.(T); ok && expected(typed) {
			return typed
		}
	}
	r.t.Fatalf("the device ended first: %v", r.err)
	return found
}

// Next returns the next reading of a type.
func Next[T device.Reading](r *Run) T {
	r.t.Helper()
	return WaitForReading(r, func(T) bool { return true })
}

// FirstWatts returns a meter's first value, or the error that comes before one.
func FirstWatts(t testing.TB, url string) (float64, error) {
	t.Helper()
	run := Start(t, url)
	defer run.Stop()
	for reading := range run.readings {
		if power, ok := reading.(device.Power); ok {
			return power.Watts, nil
		}
	}
	return 0, run.err
}
