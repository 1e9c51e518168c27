// Package rows takes a robot's rows from any program, such as one that reads independent encoders or
// a tracker:
//
//	stdin://?independent=true                        CSV with a header
//	mqtt-rows://broker.example/cell/arm              a JSON object in each message
//	mqtt-rows://broker.example/cell/arm?columns=time,x,y,z    CSV rows in each message
//
// Columns and keys have the names, and may name the units, that those of a robot's recording do.
package rows

import (
	"context"
	"io"
	"slices"

	"github.com/tellwatt/tellwatt/device"
	"github.com/tellwatt/tellwatt/recording/fileio"
)

func readOptions(address *device.Address) fileio.Options {
	address.AllowIndependent()
	return fileio.Options{Channels: address.List("channel")}
}

// feed is a table that arrives line by line. It ends, with its cause, when ctx does.
type feed struct {
	ctx   context.Context
	lines <-chan []byte
	// rest is read before any more lines.
	rest []byte
	// header gathers what is read until the table's header has been found.
	header    []byte
	hasHeader bool
}

func (f *feed) Read(buffer []byte) (int, error) {
	for len(f.rest) == 0 {
		var open bool
		select {
		case f.rest, open = <-f.lines:
		case <-f.ctx.Done():
			return 0, context.Cause(f.ctx)
		}
		if !open {
			return 0, io.EOF
		}
	}
	size := copy(buffer, f.rest)
	if !f.hasHeader {
		f.header = append(f.header, f.rest[:size]...)
	}
	f.rest = f.rest[size:]
	return size, nil
}

// emitRows emits the table's rows. It returns nil at the table's end.
func (f *feed) emitRows(name string, options fileio.Options, emit func(device.Reading)) error {
	table, err := fileio.ReadLive(name, f, options)
	if err != nil {
		return f.wrapError(err)
	}
	f.hasHeader = true
	// A row without a time is stamped when it arrives.
	layout, timed := table.Layout, !table.Layout.NoClock
	layout.NoClock = false
	for sample, err := range table.Samples() {
		if err != nil {
			return f.wrapError(err)
		}
		row := device.Robot{Layout: layout, Values: slices.Clone(sample.Values), State: sample.State, Timed: timed}
		if timed {
			row.Clock = sample.Time
		}
		emit(row)
	}
	return nil
}

func (f *feed) wrapError(err error) error {
	if f.ctx.Err() != nil {
		return context.Cause(f.ctx)
	}
	return device.NewMalformedError("%w", err)
}
