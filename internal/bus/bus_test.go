package bus

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/tellwatt/tellwatt/internal/domain"
	"github.com/tellwatt/tellwatt/internal/testenv"
)

func embedded(t *testing.T, sampleBytes int64) *Bus {
	b, err := Embed(t.TempDir(), slog.New(slog.DiscardHandler))
	testenv.Check(t, err)
	t.Cleanup(func() { testenv.Check(t, b.Close()) })
	testenv.Check(t, b.Prepare(t.Context(), Storage{Replicas: 1, SampleBytes: sampleBytes}))
	return b
}

func TestLostLeaseCanNeitherPublishNorSave(t *testing.T) {
	b, ctx := embedded(t, 1<<20), t.Context()
	old, err := b.ClaimMachine(ctx, "ender")
	testenv.Check(t, err)
	testenv.Check(t, old.Publish(ctx, Findings{Through: 7, Run: "run"}))
	testenv.Check(t, old.Save(ctx, []byte("state")))

	taken, err := b.ClaimMachine(ctx, "ender")
	testenv.Check(t, err)
	if taken.Through != 7 || string(taken.Checkpoint) != "state" {
		t.Errorf("the new lease starts at %d with %q", taken.Through, taken.Checkpoint)
	}
	if old.Publish(ctx, Findings{Through: 8, Run: "run"}) == nil || old.Save(ctx, []byte("stale")) == nil {
		t.Error("the old lease can still write")
	}
	testenv.Check(t, taken.Publish(ctx, Findings{Through: 8, Run: "run"}))
}

var ender = Address{"hall", "ender"}

// readBatches returns the numbers after a cursor up to the last, and each one's cursor.
func readBatches(t *testing.T, b *Bus, after domain.Cursor, last uint64) (numbers []uint64, cursors []domain.Cursor) {
	err := b.FollowMachine(t.Context(), ender, after, func(d *Delivery) error {
		if numbers, cursors = append(numbers, d.Number), append(cursors, d.Cursor); d.Number == last {
			return io.EOF
		}
		return nil
	})
	if !errors.Is(err, io.EOF) {
		t.Fatal(err)
	}
	return numbers, cursors
}

func TestCursorFromAnotherStreamSkipsNothing(t *testing.T) {
	b := embedded(t, 1<<20)
	for number := range uint64(3) {
		testenv.Check(t, b.PublishBatch(t.Context(), ender, (&Batch{Number: number + 1}).Encode()))
		testenv.Check(t, b.PublishBatch(t.Context(), Address{"other-hall", "ender"}, (&Batch{Number: 99}).Encode()))
	}
	_, cursors := readBatches(t, b, domain.Cursor{}, 3)
	if numbers, _ := readBatches(t, b, cursors[1], 3); !slices.Equal(numbers, []uint64{3}) {
		t.Errorf("after its own cursor: %v", numbers)
	}
	for _, foreign := range []domain.Cursor{{Sequence: cursors[1].Sequence, Stamp: 1}, {Sequence: 1000, Stamp: 1}} {
		if numbers, _ := readBatches(t, b, foreign, 3); !slices.Equal(numbers, []uint64{1, 2, 3}) {
			t.Errorf("after %v: %v", foreign, numbers)
		}
	}
}

func TestFullStreamRefusesAndKeepsWhatItHas(t *testing.T) {
	b := embedded(t, 1000)
	var stored uint64
	for b.PublishBatch(t.Context(), ender, (&Batch{Number: stored + 1}).Encode()) == nil {
		stored++
	}
	testenv.Check(t, b.TrimSamples(t.Context(), 0))
	numbers, cursors := readBatches(t, b, domain.Cursor{}, stored)
	if len(numbers) != int(stored) {
		t.Errorf("%d of %d are left", len(numbers), stored)
	}
	testenv.Check(t, b.TrimSamples(t.Context(), cursors[len(cursors)-1].Sequence))
	testenv.Check(t, b.PublishBatch(t.Context(), ender, (&Batch{Number: stored + 1}).Encode()))
}

func TestBlobThatDoesNotMatchItsHashIsUnusable(t *testing.T) {
	models, hash := embedded(t, 1<<20).Models(), strings.Repeat("0", 64)
	testenv.Check(t, models.Put(t.Context(), hash, strings.NewReader("something else")))
	for _, hash := range []string{hash, strings.Repeat("1", 64)} {
		if err := models.Get(t.Context(), hash, io.Discard); !errors.Is(err, ErrUnusable) {
			t.Errorf("%.4s: %v", hash, err)
		}
	}
}

// Some machines start further on than others, and most leave early, which regroups the rest.
func TestMachinesThatShareAConsumerEachGetTheirOwnBatchesOnce(t *testing.T) {
	const machines, batches = maxGroupSize + 6, 200
	b := embedded(t, 1<<24)
	address := func(i int) Address { return Address{"hall", fmt.Sprint("printer-", i)} }
	publish := func(from, to uint64) {
		for number := from; number <= to; number++ {
			for i := range machines {
				testenv.Check(t, b.PublishBatchWithoutSync(t.Context(), address(i), (&Batch{Number: number, Run: address(i).Machine}).Encode()))
			}
		}
	}
	publish(1, batches/2)
	fifth := map[string]domain.Cursor{}
	_ = b.FollowSamples(t.Context(), domain.Cursor{}, func(d *Delivery) error {
		if d.Number > 5 {
			return io.EOF
		}
		fifth[d.Machine] = d.Cursor
		return nil
	})
	var all sync.WaitGroup
	for i := range machines {
		after, expected, last := domain.Cursor{}, uint64(1), uint64(batches)
		if i%2 == 0 {
			after, expected = fifth[address(i).Machine], 6
		}
		if i%5 > 0 {
			last = 10
		}
		all.Go(func() {
			err := b.FollowMachine(t.Context(), address(i), after, func(d *Delivery) error {
				if d.Number != expected || d.Run != address(i).Machine {
					return fmt.Errorf("got batch %d of %s in place of %d", d.Number, d.Run, expected)
				}
				if expected++; d.Number == last {
					return io.EOF
				}
				return nil
			})
			if !errors.Is(err, io.EOF) {
				t.Errorf("machine %d: %v", i, err)
			}
		})
	}
	publish(batches/2+1, batches)
	all.Wait()
}

func TestTrimmingBySequencesOfALostStreamDropsNothing(t *testing.T) {
	b := embedded(t, 1<<20)
	testenv.Check(t, b.PublishBatch(t.Context(), ender, (&Batch{Number: 1}).Encode()))
	testenv.Check(t, b.TrimSamples(t.Context(), 1000))
	if last, err := b.LastBatch(t.Context(), ender); err != nil || last.Number != 1 {
		t.Errorf("%+v, %v", last, err)
	}
}

// The client replaces a consumer that it has lost, and overlooks a Stop that comes meanwhile.
func TestReaderEndsEvenWhileItsConsumerIsReplaced(t *testing.T) {
	testenv.SkipUnlessLong(t)
	b := embedded(t, 1<<20)
	testenv.Check(t, b.PublishAssignment(t.Context(), MonitorAssignment{Address: ender}))
	stream, err := b.js.Stream(t.Context(), bucketStream(watchesBucket))
	testenv.Check(t, err)
	for range 20 {
		ctx, stop := context.WithCancel(t.Context())
		reading, ended := make(chan struct{}, 1), make(chan struct{})
		go func() {
			defer close(ended)
			_ = b.WatchMonitorAssignments(ctx, func(map[string]MonitorAssignment) { reading <- struct{}{} }) // It always ends with an error.
		}()
		<-reading
		replacing, err := b.conn.Subscribe("$JS.API.CONSUMER.CREATE.>", func(*nats.Msg) { stop() })
		testenv.Check(t, err)
		for name := range stream.ConsumerNames(t.Context()).Name() {
			_ = stream.DeleteConsumer(t.Context(), name) // The client deletes those of earlier rounds too.
		}
		select {
		case <-ended:
		case <-time.After(time.Minute):
			t.Fatal("the reader goes on")
		}
		stop()
		testenv.Check(t, replacing.Unsubscribe())
	}
}
