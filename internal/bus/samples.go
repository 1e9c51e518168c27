package bus

import (
	"context"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/tellwatt/tellwatt/internal/domain"
)

// Address is a machine and the collector that speaks for it.
type Address struct {
	Collector string `json:"collector"`
	Machine   string `json:"machine"`
}

func (a Address) key() string { return a.Collector + "." + a.Machine }

// Delivery is a batch as its readers get it.
type Delivery struct {
	Address
	Batch
	Cursor domain.Cursor
}

// PublishBatch returns once an encoded batch is stored and would survive a power cut. To keep a
// machine's batches in order, send the next only after that.
func (b *Bus) PublishBatch(ctx context.Context, from Address, batch []byte) error {
	if err := b.PublishBatchWithoutSync(ctx, from, batch); err != nil {
		return err
	}
	return b.syncFiles()
}

// PublishBatchWithoutSync is PublishBatch for a device's live samples. On the embedded server they
// survive a crash at once, and a power cut once the operating system has written them.
func (b *Bus) PublishBatchWithoutSync(ctx context.Context, from Address, batch []byte) error {
	if !b.Connected() {
		return errLinkDown
	}
	if b.IsEmbedded() {
		batch = compressBatch(batch) // The stream is most of an SD card's wear.
	}
	_, err := b.js.Publish(ctx, samplesPrefix+from.key(), batch)
	return err
}

// FollowMachine reads one machine's batches after the cursor until ctx ends or something fails.
func (b *Bus) FollowMachine(ctx context.Context, from Address, after domain.Cursor, handle func(*Delivery) error) error {
	return b.followSubject(ctx, samplesPrefix+from.key(), after, b.decodeBatches(handle))
}

// FollowSamples is FollowMachine for all machines.
func (b *Bus) FollowSamples(ctx context.Context, after domain.Cursor, handle func(*Delivery) error) error {
	return b.followStream(ctx, samplesStream, samplesPrefix+"*.*", after, b.decodeBatches(handle))
}

func (b *Bus) decodeBatches(handle func(*Delivery) error) func(streamMessage) error {
	return func(message streamMessage) error {
		batch, err := DecodeBatch(message.Data())
		if err != nil {
			b.log.Error("skipped a message", "subject", message.Subject(), "error", err)
			return nil
		}
		collector, machine, _ := strings.Cut(strings.TrimPrefix(message.Subject(), samplesPrefix), ".")
		return handle(&Delivery{Address{collector, machine}, batch, message.cursor})
	}
}

// LastBatch returns a machine's newest batch, or the zero batch if the stream holds none.
func (b *Bus) LastBatch(ctx context.Context, from Address) (Batch, error) {
	message, err := b.getLastMessage(ctx, samplesStream, samplesPrefix+from.key())
	if message == nil {
		return Batch{}, err
	}
	return DecodeBatch(message.Data)
}

// TrimSamples drops the batches before a sequence, which no reader needs any more.
func (b *Bus) TrimSamples(ctx context.Context, before uint64) error {
	if before <= 1 {
		return nil // To NATS, a purge with no sequence means everything.
	}
	stream, err := b.js.Stream(ctx, samplesStream)
	if err != nil {
		return err
	}
	// A sequence past the end belongs to a stream that has been lost.
	info := stream.CachedInfo()
	if before > info.State.LastSeq || before <= info.State.FirstSeq {
		return nil
	}
	// A purge rewrites megabytes, so a small and recent stream is left alone.
	const minBytes, minAge = 32 << 20, 6 * time.Hour
	if int64(info.State.Bytes) < min(minBytes, info.Config.MaxBytes/2) && time.Since(info.State.FirstTime).Abs() < minAge {
		return nil
	}
	return stream.Purge(ctx, jetstream.WithPurgeSequence(before))
}
