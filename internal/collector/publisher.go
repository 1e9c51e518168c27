package collector

import (
	"context"
	"errors"
	"io/fs"
	"log/slog"
	"math/rand/v2"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/tellwatt/tellwatt/internal/bus"
	"github.com/tellwatt/tellwatt/internal/syncutil"
	"github.com/tellwatt/tellwatt/recording"
)

const (
	maxBatchBytes = 128 << 10
	// publishTimeout is how long samples may wait in memory for the stream, before they go to the disk.
	publishTimeout = 500 * time.Millisecond
	// phaseCount divides a collector's machines into bursts that are short enough not to delay an alert.
	phaseCount = 2
	// maxPrinterRate, in batches a second, is above that of a meter and a network host together. A serial
	// host reports every command, and a batch for each would wear out an SD card.
	maxPrinterRate = 7
)

// batchPublisher sends one machine's batches in order. A batch goes straight to the stream if nothing waits
// before it, and otherwise, or if that fails, to the back of the spool.
type batchPublisher struct {
	bus           *bus.Bus
	spool         *spool
	address       bus.Address
	batchInterval func() time.Duration
	log           *slog.Logger

	spooled, lost atomic.Int64
	isRobot       atomic.Bool
	waiting       syncutil.Broadcaster
	filled        chan struct{}

	// sending is held from numbering a batch until it is in the stream or the spool.
	sending sync.Mutex
	number  uint64

	mu      sync.Mutex
	pending bus.Batch
	lastRun string
}

// openPublisher also returns the run that was under way when the machine was last captured.
func openPublisher(b *bus.Bus, s *spool, address bus.Address, batchInterval func() time.Duration, log *slog.Logger) (*batchPublisher, openRun, error) {
	state, err := s.startSeries(address.Machine)
	o := &batchPublisher{bus: b, spool: s, address: address, batchInterval: batchInterval, log: log, number: state.number, filled: make(chan struct{}, 1)}
	o.spooled.Store(int64(state.waiting))
	return o, state.open, err
}

// run sends until ctx ends, and then publishes or spools what is pending.
func (o *batchPublisher) run(ctx context.Context) {
	var drainer sync.WaitGroup
	defer drainer.Wait()
	drainer.Go(func() {
		syncutil.OnBroadcast(ctx, o.log, "send what is spooled", &o.waiting, func() error { return o.drainSpool(ctx) })
	})
	phase, printerLimiter := rand.N(phaseCount), rate.NewLimiter(maxPrinterRate, 2*maxPrinterRate)
	for ctx.Err() == nil {
		select {
		case <-ctx.Done():
		case <-o.filled:
			if o.flush(); !o.isRobot.Load() {
				_ = printerLimiter.Wait(ctx) // It fails only when ctx ends.
			}
			syncutil.Sleep(ctx, time.Until(findNextTick(time.Now(), o.batchInterval(), phase)))
		}
	}
	o.flush()
}

// findNextTick returns the first tick of a phase after a time. Machines of one phase send together, so that
// NATS replicates and syncs their batches as one.
func findNextTick(after time.Time, interval time.Duration, phase int) time.Time {
	offset := interval * time.Duration(phase) / phaseCount
	return after.Add(-offset).Truncate(interval).Add(interval + offset)
}

func (o *batchPublisher) addSample(run string, sample *recording.Sample) {
	if sample.Source == recording.Arm {
		o.isRobot.Store(true)
	}
	o.mu.Lock()
	if len(o.pending.Samples) == 0 {
		o.pending.Run, o.pending.Released = run, time.Now()
	}
	o.pending.Samples = o.pending.Samples.Append(sample)
	// A run's first sample decides whether its job was altered, and so does a printer's change of state.
	isDue := len(o.pending.Samples) >= maxBatchBytes || run != o.lastRun || sample.Source == recording.Host && sample.State != recording.Unannounced
	o.lastRun = run
	o.mu.Unlock()
	if isDue {
		o.flush()
		return
	}
	select {
	case o.filled <- struct{}{}:
	default:
	}
}

func (o *batchPublisher) flush() {
	o.sending.Lock()
	defer o.sending.Unlock()
	o.mu.Lock()
	batch := o.pending
	o.pending = bus.Batch{}
	o.mu.Unlock()
	if len(batch.Samples) == 0 {
		return
	}
	o.number++
	batch.Number = o.number
	data := batch.Encode()
	if o.spooled.Load() == 0 {
		ctx, cancel := context.WithTimeout(context.Background(), publishTimeout)
		defer cancel()
		if o.bus.PublishBatchWithoutSync(ctx, o.address, data) == nil {
			return
		}
	}
	if err := o.enqueue(data, nil); err != nil && o.lost.Add(1)%1000 == 1 {
		o.log.Error("samples are being lost", "error", err)
	}
}

// publishControlBatch sends a batch that holds no samples. It goes by way of the spool, in one write with the run
// that is under way after it, so that a restart agrees with what the stream will hold.
func (o *batchPublisher) publishControlBatch(batch bus.Batch, open openRun) error {
	o.flush()
	o.sending.Lock()
	defer o.sending.Unlock()
	o.number++
	batch.Number, batch.Released = o.number, time.Now()
	return o.enqueue(batch.Encode(), &open)
}

func (o *batchPublisher) enqueue(data []byte, open *openRun) error {
	if err := o.spool.addBatch(o.address.Machine, o.number, data, open); err != nil {
		return err
	}
	o.spooled.Add(1)
	o.waiting.Broadcast()
	return nil
}

func (o *batchPublisher) drainSpool(ctx context.Context) error {
	for o.spooled.Load() > 0 {
		oldest, err := o.spool.readOldest(o.address.Machine)
		if err != nil {
			return err
		}
		if err := o.publishSpooled(ctx, oldest); err != nil {
			return err
		}
		removedCount, err := o.spool.removeOldest(o.address.Machine)
		if err != nil {
			return err
		}
		o.spooled.Add(-int64(removedCount))
	}
	return nil
}

// publishSpooled publishes a spooled batch, after the jobs that it names.
func (o *batchPublisher) publishSpooled(ctx context.Context, data []byte) error {
	batch, err := bus.DecodeBatch(data)
	if err != nil {
		o.lost.Add(1)
		o.log.Error("skipped a spooled batch", "error", err)
		return nil
	}
	files := o.spool.runJobs(o.address.Machine, batch.Run)
	if batch.Begin != nil {
		for _, job := range batch.Begin.Jobs() {
			if err := o.uploadJob(ctx, job.Hash, files.path(job.Hash)); err != nil {
				return err
			}
		}
	}
	if err := o.bus.PublishBatch(ctx, o.address, data); err != nil || !batch.End {
		return err
	}
	if err := files.remove(); err != nil {
		o.log.Warn("cannot delete a job's copy", "error", err)
	}
	return nil
}

func (o *batchPublisher) uploadJob(ctx context.Context, hash, path string) error {
	file, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil // The run has been sent to its end once already.
	}
	if err != nil {
		return err
	}
	defer file.Close()
	return o.bus.Jobs(o.address.Collector).PutCompressedJob(ctx, hash, file)
}
