package runs

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/tellwatt/tellwatt/gcode"
	"github.com/tellwatt/tellwatt/internal/bus"
	"github.com/tellwatt/tellwatt/internal/domain"
	"github.com/tellwatt/tellwatt/internal/store"
	"github.com/tellwatt/tellwatt/recording"
)

// MaxPushBytes is the limit on the samples of one push, once encoded. It is below what a NATS
// server takes by default.
const MaxPushBytes = 900 << 10

// maxRunDays keeps a jump of the pusher's clock from becoming a run of years, and a run that nobody
// ends from escaping retention.
const maxRunDays = 30

// pusher is the hub acting as one machine's collector. It keeps nothing that the stream and the
// database cannot give back.
type pusher struct {
	// machineCreated distinguishes a machine from a deleted one with the same ID.
	machineCreated time.Time

	mu sync.Mutex
	// isRestored is false at first, and after a publish that may or may not have been stored.
	isRestored  bool
	batchNumber uint64
	run         string
	filter      bus.SampleFilter
	// firstTime is the time of the run's first sample, or 0 before it.
	firstTime float64
	hasNotice bool
	values    [recording.Arm + 1][]bus.Value
}

// pushers holds a pusher for each machine ID.
type pushers struct {
	mu        sync.Mutex
	byMachine map[string]*pusher
}

func (all *pushers) get(row store.Machine) *pusher {
	all.mu.Lock()
	defer all.mu.Unlock()
	if all.byMachine == nil {
		all.byMachine = map[string]*pusher{}
	}
	if p := all.byMachine[row.ID]; p == nil || !p.machineCreated.Equal(row.Created) {
		all.byMachine[row.ID] = &pusher{machineCreated: row.Created}
	}
	return all.byMachine[row.ID]
}

// RunStart describes a run whose samples will be pushed.
type RunStart struct {
	Job         string           `json:"job,omitempty" doc:"Name or ID of a printer's trusted job"`
	MeterOnly   bool             `json:"meter_only,omitempty" doc:"No reports of the printer's host will come"`
	Layout      recording.Layout `json:"layout,omitzero" doc:"What a robot's values are"`
	Independent bool             `json:"independent,omitempty" doc:"The robot's feed comes from sensors that its controller cannot forge"`
	Continues   bool             `json:"continues,omitempty" doc:"The robot has not stopped since its last run"`
	Config      string           `json:"config,omitempty" doc:"A printer's settings in force: the text of printer.cfg, or the reply to M503. Only the checked settings are stored"`
	// Trusted and ParsedConfig replace Job's file and Config, for callers in this process.
	Trusted      *gcode.Job    `json:"-"`
	ParsedConfig *gcode.Config `json:"-"`
}

// BeginPush begins a run of a machine without devices, and returns its ID. It ends any run under way.
func (s *Service) BeginPush(ctx context.Context, id string, start RunStart) (run string, err error) {
	err = s.withPusher(ctx, id, func(p *pusher, row store.Machine) error {
		header := domain.RunHeader{Kind: row.Kind, MeterOnly: start.MeterOnly, Layout: start.Layout, Independent: start.Independent, Continues: start.Continues}
		header.Tolerances = s.Machines.ResolveTolerances(row)
		var configErr error
		if header.Config = start.ParsedConfig; start.Config != "" && row.Kind == recording.Printer {
			header.Config, configErr = gcode.ParseConfig(strings.NewReader(start.Config))
		}
		if err := header.Validate(); err != nil {
			return domain.Invalid("%w", err)
		}
		if err := s.validateChannels(header); err != nil {
			return err
		}
		if err := s.Machines.EnsureAssigned(ctx, row); err != nil {
			return wrapUnavailable(err)
		}
		if row.Kind == recording.Printer && start.Job != "" {
			if header.Job, err = s.publishJob(ctx, start); err != nil {
				return err
			}
		}
		p.run, p.filter, p.values = bus.NewRunID(), bus.SampleFilter{Header: header}, [len(p.values)][]bus.Value{}
		run, p.firstTime, p.hasNotice = p.run, 0, false
		if err := s.publishBatch(ctx, p, row, bus.Batch{Begin: &header}); err != nil || configErr == nil {
			return err
		}
		// The error may quote a line of the file, which may hold a secret.
		notice := recording.Notice{Time: float64(time.Now().Unix()), Kind: "malformed", Message: "The pushed config is neither a valid printer.cfg nor a reply to M503. It was dropped."}
		return s.publishBatch(ctx, p, row, bus.Batch{Notice: &notice})
	})
	return run, err
}

func (s *Service) publishJob(ctx context.Context, start RunStart) (domain.JobRef, error) {
	if start.Trusted == nil {
		var err error
		if start.Trusted, start.Job, err = s.Jobs.Find(start.Job); err != nil {
			return domain.JobRef{}, err
		}
	}
	job := domain.NewJobRef(start.Job, start.Trusted)
	return job, wrapUnavailable(s.Bus.Jobs(bus.PushCollector).Put(ctx, job.Hash, start.Trusted.Text()))
}

// PushResult counts the samples of one push.
type PushResult struct {
	Run      string `json:"run"`
	Accepted int    `json:"accepted" doc:"These are stored, and survive a crash"`
	Skipped  int    `json:"skipped" doc:"These were no later than a sample pushed before, as when a request is repeated"`
}

// Push adds samples to the machine's run, and returns once they are stored. They come from decode,
// which is given the run's header, and are sorted in place.
func (s *Service) Push(ctx context.Context, id string, decode func(domain.RunHeader) ([]recording.Sample, error)) (result PushResult, err error) {
	err = s.withPusher(ctx, id, func(p *pusher, row store.Machine) error {
		if p.run == "" {
			return errNoRun
		}
		samples, err := decode(p.filter.Header)
		if err != nil {
			return err
		}
		accepted := p.dropRepeats(samples)
		result = PushResult{p.run, len(accepted), len(samples) - len(accepted)}
		var encoded bus.Samples
		for i := range accepted {
			if encoded = encoded.Append(&accepted[i]); i == 0 {
				encoded = slices.Grow(encoded, min(len(accepted)*len(encoded), MaxPushBytes))
			}
		}
		if len(encoded) > MaxPushBytes {
			return domain.New(http.StatusRequestEntityTooLarge, "that is too many samples for one request; send them in parts")
		}
		if len(accepted) == 0 {
			return nil
		}
		firstTime := cmp.Or(p.firstTime, accepted[0].Time)
		if accepted[len(accepted)-1].Time-firstTime > maxRunDays*24*3600 {
			return domain.Invalid("a run spans up to %d days; check the samples' times, or begin another run", maxRunDays)
		}
		p.firstTime = firstTime
		p.filter.Admit(&accepted[len(accepted)-1])
		s.Machines.UpdateHealth(bus.PushCollector, []bus.Health{{Machine: id, Values: p.updateValues(accepted)}})
		return s.publishBatch(ctx, p, row, bus.Batch{Samples: encoded})
	})
	return result, err
}

// PushNotice adds a notice of malformed input to the machine's run, unless it has had one.
func (s *Service) PushNotice(ctx context.Context, id string, notice recording.Notice) error {
	return s.withPusher(ctx, id, func(p *pusher, row store.Machine) error {
		if p.run == "" || p.hasNotice {
			return nil
		}
		err := s.publishBatch(ctx, p, row, bus.Batch{Notice: &notice})
		p.hasNotice = err == nil
		return err
	})
}

var errNoRun = domain.Conflict("no run is under way; begin one first")

// dropRepeats sorts samples, and returns those that are later than all before.
func (p *pusher) dropRepeats(samples []recording.Sample) []recording.Sample {
	compare := func(a, b recording.Sample) int {
		return cmp.Or(cmp.Compare(a.Time, b.Time), cmp.Compare(a.Source, b.Source))
	}
	slices.SortStableFunc(samples, compare)
	for len(samples) > 0 && compare(samples[0], recording.Sample{Time: p.filter.Time, Source: p.filter.Source}) <= 0 {
		samples = samples[1:]
	}
	return samples
}

// updateValues returns the newest raw readings of each source.
func (p *pusher) updateValues(samples []recording.Sample) []bus.Value {
	var seen [len(p.values)]bool
	for i := len(samples) - 1; i >= 0; i-- {
		if source := samples[i].Source; !seen[source] {
			if values := bus.ExtractValues(&samples[i], p.filter.Header.Layout); len(values) > 0 {
				p.values[source], seen[source] = values, true
			}
		}
	}
	return slices.Concat(p.values[:]...)
}

// EndPush ends the machine's run, and returns its ID.
func (s *Service) EndPush(ctx context.Context, id string) (run string, err error) {
	err = s.withPusher(ctx, id, func(p *pusher, row store.Machine) error {
		if run = p.run; run == "" {
			return errNoRun
		}
		defer func() { p.run = "" }()
		return s.publishBatch(ctx, p, row, bus.Batch{End: true})
	})
	return run, err
}

func (s *Service) withPusher(ctx context.Context, id string, use func(*pusher, store.Machine) error) error {
	row, err := s.Machines.Row(id)
	if err != nil {
		return err
	}
	if row.Collector != bus.PushCollector {
		return domain.Conflict("%s has devices, so it takes no pushed samples", row.Name)
	}
	p := s.pushers.get(row)
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.isRestored {
		if err := s.restorePusher(ctx, p, row); err != nil {
			return wrapUnavailable(err)
		}
	}
	return use(p, row)
}

func (s *Service) publishBatch(ctx context.Context, p *pusher, row store.Machine, batch bus.Batch) error {
	p.batchNumber++
	batch.Number, batch.Run, batch.Released = p.batchNumber, p.run, time.Now()
	// A client that disconnects must not leave it unknown whether the batch was stored.
	err := s.Bus.PublishBatch(context.WithoutCancel(ctx), bus.Address{Collector: row.Collector, Machine: row.ID}, batch.Encode())
	p.isRestored = err == nil
	return wrapUnavailable(err)
}

var errCatchingUp = errors.New("the hub is still catching up")

// hasRecorded reports whether a notice and all batches before it are in the database.
func (s *Service) hasRecorded(batch bus.Batch) bool {
	notices, err := s.Store.Notices(batch.Run)
	run, _ := s.Store.Run(batch.Run)
	return err == nil && (slices.Contains(notices, *batch.Notice) || !run.Ended.IsZero()) && s.Flush() == nil
}

// restorePusher restores a pusher's state from the stream and the database.
func (s *Service) restorePusher(ctx context.Context, p *pusher, row store.Machine) error {
	last, err := s.Bus.LastBatch(ctx, bus.Address{Collector: row.Collector, Machine: row.ID})
	if err != nil {
		return err
	}
	if last.Notice != nil && !s.hasRecorded(last) {
		return errCatchingUp
	}
	// The database is ahead of a stream that was trimmed or truncated, and has the samples before a notice.
	if stored, err := s.loadLastBatch(row); err != nil {
		return err
	} else if last.Run == "" || stored.Number > last.Number {
		last = stored
	} else if last.Notice != nil && stored.Run == last.Run {
		last.Samples = stored.Samples
	}
	p.run, p.filter, p.firstTime = last.Run, bus.SampleFilter{}, 0
	switch {
	case last.Run == "" || last.End:
		p.run = ""
	case last.Begin != nil:
		p.filter.Header = *last.Begin
	default:
		_, chunk, _ := s.Store.LastChunk(last.Run) // If the database fails, so does the next line.
		run, err := s.Store.Run(last.Run)
		if err != nil || run.Header.Kind == "" {
			return errCatchingUp
		}
		if p.filter.Header = run.Header; !run.Ended.IsZero() {
			p.run = ""
		}
		// Until the recorder has read the first sample, Started is on the hub's clock.
		if len(chunk) > 0 {
			p.firstTime = float64(run.Started.Unix())
		}
	}
	for sample := range last.Samples.All {
		p.firstTime = cmp.Or(p.firstTime, sample.Time)
		p.filter.Admit(sample)
	}
	p.batchNumber, p.isRestored = bus.FirstNumber(time.Now(), max(p.batchNumber, last.Number)), true
	return nil
}

// loadLastBatch reconstructs the last batch of a machine's open run from the database.
func (s *Service) loadLastBatch(row store.Machine) (last bus.Batch, err error) {
	runs, err := s.Store.UnsealedRunsOf(row.ID)
	index := slices.IndexFunc(runs, func(run store.Run) bool { return run.Ended.IsZero() })
	if index < 0 {
		return last, err
	}
	last.Run = runs[index].ID
	last.Number, last.Samples, err = s.Store.LastChunk(last.Run)
	return last, err
}

func wrapUnavailable(err error) error {
	if err == nil {
		return nil
	}
	return domain.New(http.StatusServiceUnavailable, "try again: %w", err)
}
