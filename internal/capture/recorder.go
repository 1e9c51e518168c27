package capture

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/tellwatt/tellwatt/internal/capture/jobs"
	"github.com/tellwatt/tellwatt/recording"
	"github.com/tellwatt/tellwatt/recording/fileio"
)

const (
	// What has been flushed survives the process, and what has been synced a power cut.
	flushDelay   = 200 * time.Millisecond
	syncInterval = 10 * time.Second
)

// Recorder writes each run as a recording in one directory. After a failure it leaves that recording
// as far as it got, and tries again with the next run.
type Recorder struct {
	dir string

	mu     sync.Mutex
	path   string
	writer *fileio.Writer
	// draft is the path of a run's first samples, kept until they have been flushed to its recording.
	draft    string
	drafting bool
	// flushing is set while there are samples that have not been flushed.
	flushing *time.Timer
	flushErr error
	synced   time.Time
}

// NewRecorder makes the directory and checks that it can be written to.
func NewRecorder(dir string) (*Recorder, error) {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return nil, err
	}
	probe, err := os.CreateTemp(dir, ".probe-*")
	if err != nil {
		return nil, fmt.Errorf("cannot write to %s: %w", dir, errors.Unwrap(err))
	}
	return &Recorder{dir: dir}, errors.Join(probe.Close(), os.Remove(probe.Name()))
}

// Path returns the latest recording's path.
func (r *Recorder) Path() string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.path
}

// Starting suits Config.Starting. It keeps a draft, so that a crash before the print's job is known
// loses nothing. A fault here is left to show when the recording itself is made.
func (r *Recorder) Starting(header recording.Header, sample *recording.Sample) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if sample == nil {
		r.discardWriter()
		r.dropDraft(nil)
		return
	}
	if !r.drafting {
		r.draft = r.findFreePath(&Run{Header: header, Start: sample.Time, File: "starting"})
		r.writer, _ = fileio.Create(r.draft, header)
		r.drafting = true
	}
	if r.writer != nil {
		_ = r.write(sample)
	}
}

func (r *Recorder) discardWriter() {
	if r.writer != nil {
		r.writer.Close()
	}
	r.writer, r.drafting = nil, false
}

// Handle takes a machine's next event.
func (r *Recorder) Handle(event Event) (err error) {
	if event.End != nil {
		return r.Close()
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	switch {
	case event.Begin != nil:
		r.discardWriter()
		r.path, r.flushErr = r.findFreePath(event.Begin), nil
		r.writer, err = fileio.Create(r.path, event.Begin.Header)
	case event.Sample == nil || r.writer == nil:
	case r.flushErr != nil:
		err = r.flushErr
	default:
		err = r.write(event.Sample)
	}
	if err != nil && r.writer != nil {
		r.discardWriter()
		err = fmt.Errorf("the recording stops here, and can be read up to here: %w", err)
	}
	return err
}

func (r *Recorder) write(sample *recording.Sample) error {
	if r.flushing == nil {
		r.flushing = time.AfterFunc(flushDelay, r.flush)
	}
	return r.writer.Write(sample)
}

func (r *Recorder) flush() {
	r.mu.Lock()
	defer r.mu.Unlock()
	switch r.flushing = nil; {
	case r.writer == nil:
	case time.Since(r.synced) > syncInterval:
		r.flushErr, r.synced = r.writer.Sync(), time.Now()
	default:
		r.flushErr = r.writer.Flush()
	}
	if r.writer != nil {
		r.dropDraft(r.flushErr)
	}
}

func (r *Recorder) dropDraft(flushErr error) {
	if r.draft != "" && !r.drafting && flushErr == nil {
		os.RemoveAll(r.draft)
		r.draft = ""
	}
}

// Close ends the recording in progress, if there is one.
func (r *Recorder) Close() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	writer := r.writer
	if r.writer = nil; writer == nil {
		return nil
	}
	err := cmp.Or(writer.Sync(), writer.Close())
	r.dropDraft(err)
	return err
}

// findFreePath names a recording by its local start time and its job.
func (r *Recorder) findFreePath(run *Run) string {
	const maxStem = 50
	stem := []rune(jobs.Stem(cmp.Or(run.JobName, run.File)))
	name := strings.TrimSuffix(time.Unix(int64(run.Start), 0).Format("2006-01-02-150405-")+string(stem[:min(len(stem), maxStem)]), "-")
	if run.Unannounced {
		// Nobody should train on it, so it sorts apart.
		name = "unannounced-" + name
	}
	ending := ""
	if run.Header.Kind == recording.Robot {
		ending = ".csv"
	}
	path := filepath.Join(r.dir, name+ending)
	for number := 2; ; number++ {
		if _, err := os.Lstat(path); err != nil {
			return path
		}
		path = filepath.Join(r.dir, fmt.Sprintf("%s-%d%s", name, number, ending))
	}
}
