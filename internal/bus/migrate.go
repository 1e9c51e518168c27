package bus

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/cenkalti/backoff/v7"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/tellwatt/tellwatt/internal/domain"
	"github.com/tellwatt/tellwatt/internal/syncutil"
)

// MigrateFrom copies a single box's samples, findings, checkpoints, jobs and models to a cluster that has
// no fleet yet, so that its runs continue there.
func (b *Bus) MigrateFrom(ctx context.Context, box *Bus, storage Storage) error {
	for deadline := time.Now().Add(10 * time.Second); !b.Connected(); {
		if !syncutil.Sleep(ctx, 100*time.Millisecond) || time.Now().After(deadline) {
			return errLinkDown
		}
	}
	// A cluster drops requests while a new stream finds its leader.
	const attempts = 10
	_, err := backoff.Retry(ctx, func() (struct{}, error) {
		err := b.migrateOnce(ctx, box, storage)
		if errors.Is(err, errClusterInUse) || !b.Connected() {
			err = backoff.Permanent(err)
		}
		return struct{}{}, err
	}, backoff.WithBackOff(backoff.NewConstantBackOff(time.Second)), backoff.WithMaxTries(attempts))
	return backoff.LastError(err)
}

var errClusterInUse = errors.New("the cluster has another hub's machines")

// migrateOnce can be repeated, since readers skip repeats.
func (b *Bus) migrateOnce(ctx context.Context, box *Bus, storage Storage) error {
	machines, err := b.listSubjects(ctx, bucketStream(watchesBucket), keyPrefix(watchesBucket))
	if err != nil && !errors.Is(err, jetstream.ErrStreamNotFound) {
		return err
	}
	if len(machines) > 0 {
		return errClusterInUse
	}
	samples, err := box.js.Stream(ctx, samplesStream)
	if err != nil {
		return err
	}
	// The hub's database names sequences of the old stream, which must not seem ahead of the new.
	if err := b.prepare(ctx, storage, samples.CachedInfo().State.LastSeq+1); err != nil {
		return err
	}
	streams := box.js.ListStreams(ctx)
	for info := range streams.Info() {
		name := info.Config.Name
		// The hub publishes its assignments again, and workers join again.
		if name == bucketStream(watchesBucket) || name == bucketStream(workersBucket) || err != nil {
			continue
		}
		if store, isStore := strings.CutPrefix(name, objectStream("")); isStore {
			err = BlobStore{b, store}.copyFrom(ctx, BlobStore{box, store}, storage)
		} else if info.State.Msgs > 0 {
			err = b.copyStream(ctx, box, name)
		}
	}
	return errors.Join(err, streams.Err())
}

func (b *Bus) copyStream(ctx context.Context, from *Bus, name string) error {
	err := from.followStream(ctx, name, ">", domain.Cursor{}, func(message streamMessage) error {
		_, err := b.js.PublishMsg(ctx, &nats.Msg{Subject: message.Subject(), Data: message.Data()})
		if err == nil && message.latest {
			return io.EOF
		}
		return err
	})
	if errors.Is(err, io.EOF) {
		return nil
	}
	return fmt.Errorf("copy %s: %w", name, err)
}

func (s BlobStore) copyFrom(ctx context.Context, from BlobStore, storage Storage) error {
	if err := s.Prepare(ctx, storage); err != nil {
		return err
	}
	names, err := from.listNames(ctx)
	for _, name := range names {
		content, sending := io.Pipe()
		go func() { sending.CloseWithError(from.Get(ctx, name, sending)) }()
		if err := errors.Join(s.Put(ctx, name, content), content.Close()); err != nil {
			return err
		}
	}
	return err
}
