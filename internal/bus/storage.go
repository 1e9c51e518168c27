package bus

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/nats-io/nats.go/jetstream"
)

// Storage says how JetStream keeps the streams and buckets.
type Storage struct {
	// Replicas is how many servers keep each. Zero means 3 on a cluster, and 1 on a lone server.
	Replicas int
	// SampleBytes bounds the samples that wait for a worker or the hub. Past it, collectors spool.
	SampleBytes int64
}

// Prepare creates or updates the streams and buckets. The hub calls it.
func (b *Bus) Prepare(ctx context.Context, storage Storage) error { return b.prepare(ctx, storage, 0) }

// prepare starts a new samples stream at the sequence first, unless that is 0.
func (b *Bus) prepare(ctx context.Context, storage Storage, first uint64) error {
	for _, stream := range []jetstream.StreamConfig{
		{Name: samplesStream, Subjects: []string{samplesPrefix + "*.*"}, MaxBytes: storage.SampleBytes, Discard: jetstream.DiscardNew, FirstSeq: first},
		{Name: findingsStream, Subjects: []string{findingsPrefix + "*"}, MaxBytes: -1},
	} {
		// Each machine may have a consumer, and NATS allows 1,000 unless the stream names a number.
		stream.MaxConsumers = 1 << 20
		err := b.ensureStream(ctx, stream.Name, storage, stream.MaxBytes, func(replicas int) error {
			stream.Replicas = replicas
			_, err := b.js.CreateStream(ctx, stream)
			return err
		})
		if err != nil {
			return err
		}
	}
	for _, bucket := range []jetstream.KeyValueConfig{
		{Bucket: watchesBucket}, {Bucket: checkpointsBucket}, {Bucket: workersBucket, TTL: LeaseTTL, Storage: jetstream.MemoryStorage},
	} {
		err := b.ensureStream(ctx, bucketStream(bucket.Bucket), storage, -1, func(replicas int) error {
			bucket.Replicas = replicas
			_, err := b.js.CreateKeyValue(ctx, bucket)
			return err
		})
		if err != nil {
			return err
		}
	}
	return errors.Join(b.Models().Prepare(ctx, storage), b.Trusted().Prepare(ctx, storage))
}

// ensureStream creates a stream if there is none, and brings its settings up to date. Reads are kept to
// its leader: a follower may not have a job yet that a run names, and the run would go unchecked.
func (b *Bus) ensureStream(ctx context.Context, name string, storage Storage, maxBytes int64, create func(replicas int) error) error {
	replicas, err := b.countReplicas(storage)
	if err != nil {
		return err
	}
	stream, err := b.js.Stream(ctx, name)
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		if err = create(replicas); err == nil {
			stream, err = b.js.Stream(ctx, name)
		}
	}
	if err == nil {
		if c := stream.CachedInfo().Config; c.AllowDirect || c.Replicas != replicas || c.MaxBytes != maxBytes {
			c.AllowDirect, c.Replicas, c.MaxBytes = false, replicas, maxBytes
			_, err = b.js.UpdateStream(ctx, c)
		}
	}
	if err != nil {
		return fmt.Errorf("prepare the stream %s: %w", name, err)
	}
	return nil
}

func (b *Bus) countReplicas(storage Storage) (int, error) {
	// While the link is down, a cluster has no name either.
	switch before, cluster, after := b.Connected(), b.conn.ConnectedClusterName(), b.Connected(); {
	case !before || !after:
		return 0, errLinkDown
	case storage.Replicas > 0:
		return storage.Replicas, nil
	case cluster != "":
		return 3, nil
	}
	return 1, nil
}

// openStream opens a stream for reading messages and purging. Its cached info is out of date.
func (b *Bus) openStream(ctx context.Context, name string) (jetstream.Stream, error) {
	if opened, ok := b.streams.Load(name); ok {
		return opened.(jetstream.Stream), nil
	}
	stream, err := b.js.Stream(ctx, name)
	// One that allows direct reads is about to be changed by ensure.
	if err == nil && !stream.CachedInfo().Config.AllowDirect {
		b.streams.Store(name, stream)
	}
	return stream, err
}

// listSubjects lists what follows a prefix in the subjects that a stream holds. Unlike a bucket's own
// list of keys, it needs no consumer.
func (b *Bus) listSubjects(ctx context.Context, name, prefix string) (suffixes []string, err error) {
	stream, err := b.js.Stream(ctx, name)
	if err != nil {
		return nil, err
	}
	info, err := stream.Info(ctx, jetstream.WithSubjectFilter(prefix+">"))
	if err != nil {
		return nil, err
	}
	for subject := range info.State.Subjects {
		suffixes = append(suffixes, strings.TrimPrefix(subject, prefix))
	}
	return suffixes, nil
}
