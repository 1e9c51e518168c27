package rows

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"sync"
	"sync/atomic"

	"github.com/tellwatt/tellwatt/device"
	"github.com/tellwatt/tellwatt/recording"
	"github.com/tellwatt/tellwatt/recording/fileio"
)

func init() {
	device.Register(device.Scheme{
		Name: "stdin", Title: "Robot rows on standard input", Example: "stdin://?independent=true",
		Source: recording.Arm, Timeout: device.NoTimeout, Finite: true,
		Open: func(address *device.Address) (device.Driver, error) {
			return newPipe(os.Stdin, readOptions(address)), nil
		},
	})
}

// pipe reads one input over any number of runs, so a bad row costs only that row.
type pipe struct {
	options fileio.Options
	// lines starts reading, in a goroutine since a read from standard input cannot be interrupted.
	lines  func() <-chan []byte
	header []byte
	// ended is set before lines is closed.
	ended atomic.Bool
}

func newPipe(input io.Reader, options fileio.Options) *pipe {
	p := &pipe{options: options}
	p.lines = sync.OnceValue(func() <-chan []byte {
		lines := make(chan []byte)
		go func() {
			defer close(lines)
			defer p.ended.Store(true)
			for reader := bufio.NewReader(input); ; {
				// A longer line goes on in pieces, and the table's reader limits it.
				line, err := reader.ReadSlice('\n')
				if len(line) > 0 {
					lines <- bytes.Clone(line)
				}
				if err != nil && !errors.Is(err, bufio.ErrBufferFull) {
					return
				}
			}
		}()
		return lines
	})
	return p
}

func (p *pipe) Run(ctx context.Context, emit func(device.Reading)) error {
	if p.ended.Load() {
		return device.ErrClosed
	}
	table := &feed{ctx: ctx, lines: p.lines(), rest: p.header}
	err := table.emitRows("standard input", p.options, emit)
	if table.hasHeader {
		p.header = table.header
	}
	return err
}
