package fileio

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/tellwatt/tellwatt/internal/textfile/table"
	"github.com/tellwatt/tellwatt/recording"
)

// Options control how a recording is read. The zero value reads the standard formats.
type Options struct {
	// Columns maps a standard column name, such as "j1", to the name that the file uses.
	Columns map[string]string
	// ColumnsOptional lets a file that lacks a mapped name use the standard one.
	ColumnsOptional bool
	// Channels names the extra columns to read from a robot's recording.
	Channels []string
	// MaxRobotSamples, if set, makes Load and LoadAll keep only about so many of a robot's samples.
	MaxRobotSamples int
	// Zone is the zone of dates that name none. Nil is UTC.
	Zone *time.Location
	// DateOrder is "dmy" or "mdy", for dates such as 01/02/2026.
	DateOrder string
	// Decimal is "point" or "comma", for numbers such as 1,234.
	Decimal string
	// Unit is that of a meter's values, such as "kW". It overrides the heading.
	Unit string
}

// Recording is a recording on disk. It holds no file open between passes.
type Recording struct {
	recording.Header
	// Notices lists what the last complete pass over the samples dropped.
	Notices []recording.Notice

	path string
	read func(yield func(*recording.Sample) bool) ([]recording.Notice, error)
}

// Open reads a recording's header. A directory is a printer's recording, and a file is a robot's.
func Open(path string, options Options) (*Recording, error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	if err := options.validate(); err != nil {
		return nil, err
	}
	return openPath(path, info.IsDir(), options)
}

// Samples streams the samples in order. Each is valid until the next.
func (r *Recording) Samples() iter.Seq2[*recording.Sample, error] {
	return r.SamplesUntil(context.Background())
}

// SamplesUntil is like Samples, but yields ctx's error once ctx is done.
func (r *Recording) SamplesUntil(ctx context.Context) iter.Seq2[*recording.Sample, error] {
	return func(yield func(*recording.Sample, error) bool) {
		var ctxErr error
		notices, err := r.read(func(sample *recording.Sample) bool {
			ctxErr = ctx.Err()
			return ctxErr == nil && yield(sample, nil)
		})
		r.Notices = notices
		if err := cmp.Or(ctxErr, err); err != nil {
			yield(nil, err)
		}
	}
}

// WithPath prefixes err with path, unless err already contains it.
func WithPath(path string, err error) error {
	if strings.Contains(err.Error(), filepath.Clean(path)) {
		return err
	}
	return fmt.Errorf("%s: %w", path, err)
}

func (o Options) tableOptions(expectedColumns string, isHeader func(table.Columns) bool) table.Options {
	return table.Options{
		Zone: o.Zone, DateOrder: o.DateOrder, Decimal: o.Decimal,
		IsHeader: isHeader, ExpectedColumns: expectedColumns,
	}
}
