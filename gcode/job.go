package gcode

import (
	"bytes"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"iter"
	"os"
	"runtime"
	"sync"
)

// A job past one of these limits is refused.
const (
	MaxLineBytes = 4 << 20
	MaxLines     = 100_000_000
	// MaxTextBytes limits a job's size once unpacked.
	MaxTextBytes int64 = 2 << 30
)

// maxCachedBytes is the size up to which a job's text stays in memory.
const maxCachedBytes = 8 << 20

// The errors for which a job is rejected.
var (
	ErrCutOff   = errors.New("the job is cut off")
	ErrNotGCode = errors.New("this is not G-code")
	ErrTooLarge = errors.New("the job is too large")
)

// Options configures how a job is read. With the zero value, the file determines everything.
type Options struct {
	Flavor Flavor
	// Plate chooses a plate of a .gcode.3mf. Zero is the first that was sliced.
	Plate int
	// Config, if not nil, gives the flavour, the limits and the settings of firmware retraction.
	Config *Config
	// KeepOnDisk holds the file open instead of caching the text, however small the job is. It has no
	// effect on Windows, which cannot remove or replace an open file.
	KeepOnDisk bool
	// SkipTiming leaves Info.Seconds at 0, which halves the time to read a job.
	SkipTiming bool
}

// Job is a G-code program that can be read any number of times. It never changes, and is safe for
// concurrent use. A large job holds its file open until the Job is garbage collected.
type Job struct {
	// text opens the plain text. Its errors come from Read.
	text    func() io.Reader
	hash    func() [sha256.Size]byte
	dialect dialect
	info    Info
	index   lineIndex
	layers  []int
	percent [101]int
}

// Open reads a .gcode, .bgcode or .gcode.3mf file, gzipped or not. The content decides the format.
func Open(path string, options Options) (*Job, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	options.KeepOnDisk = options.KeepOnDisk && runtime.GOOS != "windows"
	job, err := fromFile(file, options)
	if err != nil || job.info.Bytes <= maxCachedBytes && !options.KeepOnDisk {
		file.Close()
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return job, nil
}

func fromFile(file *os.File, options Options) (*Job, error) {
	opened, err := file.Stat()
	if err != nil {
		return nil, err
	}
	if opened.IsDir() {
		return nil, fmt.Errorf("%w: it is a directory", ErrNotGCode)
	}
	if !opened.Mode().IsRegular() {
		data, err := io.ReadAll(limitSize(file, maxBufferedBytes, "a job from a pipe"))
		if err != nil {
			return nil, err
		}
		return FromBytes(data, options)
	}
	return load(unchangedFile{file, opened}, opened.Size(), options)
}

// FromBytes reads a job in any of Open's formats. The caller must not change data afterwards.
func FromBytes(data []byte, options Options) (*Job, error) {
	return load(bytes.NewReader(data), int64(len(data)), options)
}

func load(stored io.ReaderAt, size int64, options Options) (*Job, error) {
	flavor, err := ParseFlavor(string(options.Flavor))
	if err != nil {
		return nil, err
	}
	if config := options.Config; config != nil {
		if flavor != "" && flavor != config.Flavor {
			return nil, fmt.Errorf("the flavour is %s, but the configuration is for %s", flavor, config.Flavor)
		}
		flavor = config.Flavor
	}
	job := &Job{text: func() io.Reader { return openText(io.NewSectionReader(stored, 0, size), options.Plate) }}
	job.hash = sync.OnceValue(job.hashText)
	slicerMetadata, err := job.scanMetadata(size, options.KeepOnDisk)
	if err != nil {
		return nil, err
	}
	job.dialect = slicerMetadata.dialect(flavor)
	job.dialect.config = options.Config
	job.dialect.initialRelativeE = job.detectRelativeExtrusion()
	if err := job.summarize(slicerMetadata, options.SkipTiming); err != nil {
		return nil, err
	}
	return job, nil
}

// WithConfig returns a view of j whose Commands are interpreted with config's flavour and settings.
// It reads nothing, so Info is unchanged but for its Flavor. It returns j if either is nil.
func (j *Job) WithConfig(config *Config) *Job {
	if j == nil || config == nil {
		return j
	}
	view := *j
	view.dialect.config, view.dialect.flavor, view.info.Flavor = config, config.Flavor, config.Flavor
	return &view
}

// Info returns the job's summary.
func (j *Job) Info() Info { return j.info }

// Text returns the job as plain text, unpacked but otherwise as saved, so that byte offsets agree
// with a host's. UTF-16 becomes UTF-8, and a .bgcode reads as Prusa's converter would write it.
func (j *Job) Text() io.Reader { return j.text() }

// SHA256 returns the hash of Text. If a large job's file can no longer be read, it equals no other job's.
func (j *Job) SHA256() [sha256.Size]byte { return j.hash() }

func (j *Job) hashText() [sha256.Size]byte {
	hash := sha256.New()
	if _, err := io.Copy(hash, j.text()); err != nil {
		hash.Write([]byte(rand.Text()))
	}
	return [sha256.Size]byte(hash.Sum(nil))
}

// Commands yields each command in order. The Command is reused: copy it to keep it.
func (j *Job) Commands() iter.Seq2[*Command, error] {
	return func(yield func(*Command, error) bool) {
		in := newInterpreter(j.text(), j.dialect)
		for in.next() {
			c := &in.command
			for c.Layer < len(j.layers) && c.Line >= j.layers[c.Layer] {
				c.Layer++
			}
			if !yield(c, nil) {
				return
			}
		}
		if in.err != nil {
			yield(nil, in.err)
		}
	}
}

// unchangedFile fails a read if the file's size or modification time has changed since opening.
type unchangedFile struct {
	file   *os.File
	opened os.FileInfo
}

func (f unchangedFile) ReadAt(p []byte, offset int64) (int, error) {
	n, readErr := f.file.ReadAt(p, offset)
	now, err := f.file.Stat()
	if err != nil {
		return 0, err
	}
	if now.Size() != f.opened.Size() || !now.ModTime().Equal(f.opened.ModTime()) {
		return 0, errors.New("the job's file was changed while in use")
	}
	return n, readErr
}
