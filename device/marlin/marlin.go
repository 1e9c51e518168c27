// Package marlin stands between a host program and a printer on a serial port, and passes every
// byte on unchanged:
//
//	marlin:///dev/ttyUSB0?link=/tmp/printer&baud=115200    the host opens /tmp/printer
//	marlin://COM3?host=COM7                                the host is at the far end of COM7
//
// Opening a port can reset a printer, so the printer's is opened only when the host first sends.
package marlin

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"sync"
	"syscall"

	"go.bug.st/serial"

	"github.com/tellwatt/tellwatt/device"
	"github.com/tellwatt/tellwatt/recording"
)

func init() {
	device.Register(device.Scheme{
		Name: "marlin", Title: "Printer on a serial port", Example: "marlin:///dev/ttyUSB0?link=/tmp/printer&baud=115200",
		Source: recording.Host, Timeout: device.NoTimeout, Open: open,
	})
}

type driver struct {
	printerPort, hostPort, link string
	mode                        serial.Mode
}

func open(address *device.Address) (device.Driver, error) {
	d := &driver{
		printerPort: address.SerialPort(), hostPort: address.Text("host", ""), link: address.Text("link", ""),
		mode: serial.Mode{BaudRate: address.Int("baud", 115200, 1200, 4_000_000)},
	}
	if (d.link == "") == (d.hostPort == "") {
		return nil, errors.New("give either link=PATH, for a port that the host program is to open, or host=PORT, for one that leads to it")
	}
	return d, nil
}

const bufferBytes = 4096

// Run ends only when a port fails or ctx ends, since a print that passes through ends with it.
func (d *driver) Run(ctx context.Context, emit func(device.Reading)) error {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	// While the printer is unplugged its host finds no port, as it would without tellwatt.
	if _, err := os.Stat(d.printerPort); err != nil && filepath.IsAbs(d.printerPort) {
		return fmt.Errorf("the printer's port: %w", err)
	}
	host, err := d.openHost()
	if err != nil {
		return fmt.Errorf("the host's port: %w", err)
	}
	defer closeOnCancel(ctx, host)()
	first := make([]byte, bufferBytes)
	size, err := host.Read(first)
	if err != nil {
		return fmt.Errorf("the host's port: %w", err)
	}
	printer, err := serial.Open(d.printerPort, &d.mode)
	if err != nil {
		return fmt.Errorf("the printer's port: %w", err)
	}
	defer closeOnCancel(ctx, printer)()

	// Each side is decoded before the other can respond, so an ok never comes before its command.
	session := newProtocolDecoder(emit)
	var copies sync.WaitGroup
	copies.Go(func() {
		stop(forwardBytes("host to printer", io.MultiReader(bytes.NewReader(first[:size]), host), session.handleHostBytes, printer))
	})
	copies.Go(func() { stop(forwardBytes("printer to host", printer, session.handlePrinterBytes, host)) })
	copies.Go(func() {
		stop(device.Poll(ctx, starvationTimeout/10, func() error {
			session.checkStarvation()
			return nil
		}))
	})
	copies.Wait()
	return context.Cause(ctx)
}

func (d *driver) openHost() (io.ReadWriteCloser, error) {
	if d.link != "" {
		return openLink(d.link)
	}
	return serial.Open(d.hostPort, &d.mode)
}

// closeOnCancel closes a port when ctx ends, which frees a blocked read. So does the function that it
// returns, which waits until the port is free for the next run.
func closeOnCancel(ctx context.Context, port io.Closer) func() {
	closeOnce := sync.OnceFunc(func() { port.Close() })
	context.AfterFunc(ctx, closeOnce)
	return closeOnce
}

// forwardBytes copies bytes as they come, without waiting for a line's end, until a port fails.
func forwardBytes(direction string, from io.Reader, observe func([]byte), to io.Writer) error {
	for buffer := make([]byte, bufferBytes); ; {
		size, err := from.Read(buffer)
		observe(buffer[:size])
		// A serial port may take only part of a write.
		for rest := buffer[:size]; len(rest) > 0 && err == nil; rest = rest[size:] {
			if size, err = to.Write(rest); errors.Is(err, syscall.EINTR) {
				err = nil
			}
		}
		if err != nil {
			return fmt.Errorf("passing from %s: %w", direction, err)
		}
	}
}
