package capture

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/tellwatt/tellwatt/device"
	"github.com/tellwatt/tellwatt/gcode"
	"github.com/tellwatt/tellwatt/internal/capture/jobs"
	"github.com/tellwatt/tellwatt/recording"
)

// fetchTimeout is about as long as a heat-up, during which the print's samples are buffered.
const fetchTimeout = 2 * time.Minute

// maxConfigBytes is far above any real printer's, and fits the message that begins a run.
const maxConfigBytes = 256 << 10

// jobHints are what a printer has said about which job it is printing.
type jobHints struct {
	file     string
	bytes    int64
	commands []string
	config   *gcode.Config
}

func collectJobHints(buffered []item) (c jobHints) {
	for _, next := range buffered {
		if reading := next.printer; reading != nil {
			c.file, c.bytes, c.config = reading.File, reading.Size, cmp.Or(reading.Config, c.config)
			if reading.Command != "" {
				c.commands = append(c.commands, reading.Command)
			}
		}
	}
	return c
}

// preparation is a print's run, with the mapping from its host's progress to lines of its job.
type preparation struct {
	run Run
	// locator is nil if there is neither a trusted job nor a host's copy.
	locator *jobs.Locator
	notes   []string
}

func (p *preparation) addNote(format string, args ...any) {
	p.notes = append(p.notes, fmt.Sprintf(format, args...))
}

// prepare finds a print's trusted job and its host's copy. What goes wrong leaves them out and is noted.
func (m *Machine) prepare(ctx context.Context, c jobHints, resumed *Run) preparation {
	p := preparation{run: Run{Header: m.header, File: c.file}}
	switch {
	case resumed != nil:
		p.run = *resumed
	case c.config != nil && len(c.config.Text()) > maxConfigBytes:
		p.addNote("The host's configuration was dropped, since its checked settings exceed %d KiB.", maxConfigBytes>>10)
	default:
		p.run.Header.Config = c.config
	}
	ctx, cancel := context.WithTimeout(ctx, fetchTimeout)
	defer cancel()
	hostCopy, err := m.fetchCopy(ctx, p.run.File)
	if err != nil {
		p.addNote("The host's copy of the job was not compared: %v.", err)
	}
	trusted, err := m.findJob(ctx, c, hostCopy, resumed)
	if trusted != nil {
		p.locator, err = jobs.NewLocator(trusted.Job, hostCopy)
	} else if hostCopy != nil && err == nil {
		// Its lines are recorded in case it is added as a trusted job later.
		p.locator, err = jobs.NewLocator(hostCopy, nil)
	}
	switch {
	case err != nil:
		p.locator = nil
		p.addNote("The trusted job could not be read, so the part is not checked: %v.", err)
	case trusted == nil && c.file != "":
		p.addNote("No trusted job matches %q, so the part is not checked. Add it with `tellwatt job add` before printing.", c.file)
	case trusted == nil:
		p.addNote("The trusted job of this print is not known, so the part is not checked. Name it before printing.")
	default:
		p.run.Header.Job, p.run.JobID, p.run.JobName = trusted.Job, trusted.ID, trusted.Name
		if hostCopy != nil && hostCopy.SHA256() == trusted.Job.SHA256() {
			hostCopy = trusted.Job
		}
	}
	p.run.Header.HostJob = hostCopy
	return p
}

func (m *Machine) findJob(ctx context.Context, c jobHints, hostCopy *gcode.Job, resumed *Run) (*jobs.Trusted, error) {
	switch {
	case resumed == nil:
	case resumed.Header.Job != nil:
		return &jobs.Trusted{Job: resumed.Header.Job}, nil
	case resumed.JobID != "":
		return m.config.Jobs.Find(resumed.JobID)
	default:
		return nil, nil
	}
	if m.config.Job != nil {
		return m.config.Job, nil
	}
	if m.config.AwaitJobs != nil {
		m.config.AwaitJobs(ctx)
	}
	if id := m.config.NextJobID(); id != "" {
		return m.config.Jobs.Find(id)
	}
	if c.file == "" && len(c.commands) > 0 {
		return m.config.Jobs.Identify(c.commands)
	}
	return m.config.Jobs.Match(jobs.Claim{File: c.file, Bytes: c.bytes, Copy: hostCopy})
}

// fetchCopy returns nil, and no error, if the host has no way to deliver a file.
func (m *Machine) fetchCopy(ctx context.Context, file string) (*gcode.Job, error) {
	index := slices.IndexFunc(m.config.Devices, func(d *device.Device) bool { return d.Source() == recording.Host })
	if index < 0 || file == "" {
		return nil, nil
	}
	spool, err := os.CreateTemp("", "tellwatt-host-job-*")
	if err != nil {
		return nil, err
	}
	// A job that is too large to keep in memory holds its file open.
	defer os.Remove(spool.Name())
	err = errors.Join(m.config.Devices[index].FetchJob(ctx, file, spool), spool.Close())
	if errors.Is(err, errors.ErrUnsupported) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	job, err := jobs.Read(spool.Name(), gcode.Options{SkipTiming: true})
	return job, cmp.Or(errors.Unwrap(err), err)
}
