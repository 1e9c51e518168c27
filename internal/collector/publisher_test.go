package collector

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"testing"
	"time"

	"github.com/tellwatt/tellwatt/internal/bus"
	"github.com/tellwatt/tellwatt/internal/domain"
	"github.com/tellwatt/tellwatt/internal/testenv"
	"github.com/tellwatt/tellwatt/recording"
)

var (
	discardLog = slog.New(slog.DiscardHandler)
	ender      = bus.Address{Collector: "hall", Machine: "ender"}
)

// startUnpreparedBus returns a bus with no streams yet, which refuses batches as one that is cut off does.
func startUnpreparedBus(t *testing.T) *bus.Bus {
	b, err := bus.Embed(t.TempDir(), discardLog)
	testenv.Check(t, err)
	t.Cleanup(func() { testenv.Check(t, b.Close()) })
	return b
}

func startPublisher(t *testing.T, b *bus.Bus, directory string) (o *batchPublisher, open openRun, stop func()) {
	s, err := openSpool(directory)
	testenv.Check(t, err)
	o, open, err = openPublisher(b, s, ender, func() time.Duration { return 0 }, discardLog)
	testenv.Check(t, err)
	ctx, cancel := context.WithCancel(t.Context())
	done := make(chan struct{})
	go func() {
		defer close(done)
		o.run(ctx)
	}()
	return o, open, func() {
		cancel()
		<-done
		testenv.Check(t, s.db.Close())
	}
}

func addEach(o *batchPublisher, from, to int) {
	for second := from; second < to; second++ {
		o.addSample("run", &recording.Sample{Time: float64(second), Source: recording.Meter})
		o.flush()
	}
}

func TestSpoolSurvivesRestartAndDrainsInOrder(t *testing.T) {
	b, directory := startUnpreparedBus(t), t.TempDir()
	o, _, stop := startPublisher(t, b, directory)
	testenv.Check(t, o.publishControlBatch(bus.Batch{Run: "run", Begin: &domain.RunHeader{Kind: recording.Printer}}, openRun{ID: "run"}))
	addEach(o, 0, 70)
	stop()

	o, open, stop := startPublisher(t, b, directory)
	defer stop()
	if open.ID != "run" || o.spooled.Load() != 71 {
		t.Fatalf("after the restart, run %q is open and %d batches wait", open.ID, o.spooled.Load())
	}
	testenv.Check(t, b.Prepare(t.Context(), bus.Storage{Replicas: 1, SampleBytes: 1 << 20}))
	addEach(o, 70, 140)
	testenv.Check(t, o.publishControlBatch(bus.Batch{Run: "run", End: true}, openRun{}))

	var number uint64
	next := 0.0
	err := b.FollowMachine(t.Context(), ender, domain.Cursor{}, func(d *bus.Delivery) error {
		if d.Number <= number {
			return nil
		}
		number = d.Number
		for sample := range d.Samples.All {
			if next++; sample.Time != next-1 {
				t.Errorf("sample %v came in place of %v", sample.Time, next-1)
			}
		}
		if d.End {
			return io.EOF
		}
		return nil
	})
	if !errors.Is(err, io.EOF) || next != 140 {
		t.Errorf("%v samples came: %v", next, err)
	}
}

func TestFullSpoolCountsItsLossAndStillEndsTheRun(t *testing.T) {
	o, _, stop := startPublisher(t, startUnpreparedBus(t), t.TempDir())
	defer stop()
	o.spool.limit = 1
	testenv.Check(t, o.publishControlBatch(bus.Batch{Run: "run", Begin: &domain.RunHeader{Kind: recording.Printer}}, openRun{ID: "run"}))
	addEach(o, 0, 5)
	testenv.Check(t, o.publishControlBatch(bus.Batch{Run: "run", End: true}, openRun{}))
	if lost, spooled := o.lost.Load(), o.spooled.Load(); lost != 5 || spooled != 2 {
		t.Errorf("%d lost and %d spooled", lost, spooled)
	}
}

func TestMachinesOfOnePhaseSendOnTheSameTicks(t *testing.T) {
	const interval = 500 * time.Millisecond
	start := time.Unix(1_800_000_000, 0)
	for phase := range phaseCount {
		for elapsed := time.Duration(0); elapsed < 2*interval; elapsed += 10 * time.Millisecond {
			tick := findNextTick(start.Add(elapsed), interval, phase).Sub(start)
			if tick <= elapsed || tick > elapsed+interval || tick%interval != interval*time.Duration(phase)/phaseCount {
				t.Fatalf("phase %d, after %v: the next tick is at %v", phase, elapsed, tick)
			}
		}
	}
}
