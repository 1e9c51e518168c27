package bus

import (
	"context"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// ErrUnusable means that a file is missing from its store or cannot be read, and that trying again
// will not help.
var ErrUnusable = errors.New("cannot be used")

const (
	// chunkTimeout is how long one chunk of a file may take.
	chunkTimeout = 5 * time.Second
	// A blob that is put again after reuploadAge is uploaded again, and DeleteUnused keeps it twice as
	// long. So it never deletes a blob that a run is about to reference.
	reuploadAge = 24 * time.Hour
)

// BlobStore is an object store whose files are named by their SHA-256.
type BlobStore struct {
	bus    *Bus
	bucket string
}

// Models holds the model files that machines are armed with.
func (b *Bus) Models() BlobStore { return BlobStore{b, modelsBucket} }

// Jobs holds the jobs of one collector's runs.
func (b *Bus) Jobs(collector string) BlobStore { return BlobStore{b, jobsBucketPrefix + collector} }

// expires reports whether reuploadAge applies. It need not where one process both uploads and deletes.
func (s BlobStore) expires() bool { return s.bucket != trustedBucket }

// Prepare creates the store. The hub calls it.
func (s BlobStore) Prepare(ctx context.Context, storage Storage) error {
	return s.bus.ensureStream(ctx, objectStream(s.bucket), storage, -1, func(replicas int) error {
		_, err := s.bus.js.CreateObjectStore(ctx, jetstream.ObjectStoreConfig{Bucket: s.bucket, Replicas: replicas})
		return err
	})
}

// open caches the store's handle, which saves a request for each file.
func (s BlobStore) open(ctx context.Context) (jetstream.ObjectStore, error) {
	if opened, ok := s.bus.objectStores.Load(s.bucket); ok {
		return opened.(jetstream.ObjectStore), nil
	}
	// The handle keeps the stream's setting for direct reads, so it is cached only when the stream's is.
	_, err := s.bus.openStream(ctx, objectStream(s.bucket))
	if err != nil {
		return nil, err
	}
	_, isFinal := s.bus.streams.Load(objectStream(s.bucket))
	store, err := s.bus.js.ObjectStore(ctx, s.bucket)
	if err == nil && isFinal {
		s.bus.objectStores.Store(s.bucket, store)
	}
	return store, err
}

// Put uploads the content that has this hash.
func (s BlobStore) Put(ctx context.Context, hash string, content io.Reader) error {
	return s.putAs(ctx, hash, hash, content)
}

// putAs uploads content under a name, unless that has content with this digest already.
func (s BlobStore) putAs(ctx context.Context, name, digest string, content io.Reader) error {
	// A farm starts one job on many printers at once, and each would replace the others' upload.
	_, err, _ := s.bus.uploads.Do(s.bucket+name, func() (any, error) { return nil, s.upload(ctx, name, digest, content) })
	return err
}

func (s BlobStore) upload(ctx context.Context, name, digest string, content io.Reader) error {
	store, err := s.open(ctx)
	if err != nil {
		return err
	}
	if info, err := store.GetInfo(ctx, name); err == nil && hasDigest(info, digest) && (!s.expires() || time.Since(info.ModTime) < reuploadAge) {
		return nil
	}
	if err := s.bus.uploadSlots.Acquire(ctx, 1); err != nil {
		return err
	}
	defer s.bus.uploadSlots.Release(1)
	// With no deadline, each chunk has a time-out of its own.
	_, err = store.Put(ctx, jetstream.ObjectMeta{Name: name}, throttledReader{content, s.bus})
	return err
}

// hasDigest is false for a blob that was uploaded from a damaged file, which must then be replaced.
func hasDigest(info *jetstream.ObjectInfo, hash string) bool {
	digest, err := jetstream.DecodeObjectDigest(info.Digest)
	return err == nil && hex.EncodeToString(digest) == hash
}

// uploadWindow bounds the bytes of all uploads that NATS has yet to receive, so that on a slow link
// they hold up samples, and each other, for less than chunkTimeout.
type uploadWindow struct {
	mu             sync.Mutex
	unflushedBytes int
}

const uploadWindowBytes = 512 << 10

// throttledReader returns each chunk once it fits the connection's uploadWindow.
type throttledReader struct {
	content io.Reader
	bus     *Bus
}

func (r throttledReader) Read(chunk []byte) (int, error) {
	size, err := r.content.Read(chunk)
	window := &r.bus.uploadWindow
	window.mu.Lock()
	defer window.mu.Unlock()
	if window.unflushedBytes+size > uploadWindowBytes {
		if err := r.bus.conn.FlushTimeout(chunkTimeout); err != nil {
			return 0, err
		}
		window.unflushedBytes = 0
	}
	window.unflushedBytes += size
	return size, err
}

// Get writes a file to w. If it fails, what was written must be discarded.
func (s BlobStore) Get(ctx context.Context, hash string, w io.Writer) error {
	sum := sha256.New()
	if err := s.download(ctx, hash, io.MultiWriter(w, sum)); err != nil {
		return err
	}
	return verifyHash(hash, sum.Sum(nil))
}

func verifyHash(expected string, sum []byte) error {
	if hex.EncodeToString(sum) != expected {
		return fmt.Errorf("file %.12s %w: it has been altered", expected, ErrUnusable)
	}
	return nil
}

// download asks for one chunk after another: the store's own Get needs a consumer, and waits long for
// one on a dead server.
func (s BlobStore) download(ctx context.Context, hash string, w io.Writer) error {
	store, err := s.open(ctx)
	if err != nil {
		return err
	}
	info, err := store.GetInfo(ctx, hash)
	if errors.Is(err, jetstream.ErrObjectNotFound) || errors.Is(err, jetstream.ErrBadObjectMeta) {
		return fmt.Errorf("file %.12s %w: it is not in the object store", hash, ErrUnusable)
	}
	if err != nil {
		return err
	}
	stream, err := s.bus.openStream(ctx, objectStream(s.bucket))
	if err != nil {
		return err
	}
	chunks, next := jetstream.WithGetMsgSubject(s.chunkSubject(info)), uint64(1)
	for range info.Chunks {
		chunk, err := stream.GetMsg(ctx, next, chunks)
		if errors.Is(err, jetstream.ErrMsgNotFound) {
			if now, err := store.GetInfo(ctx, hash); err != nil || now.NUID != info.NUID {
				return fmt.Errorf("file %.12s was sent again while it was read", hash)
			}
			break
		}
		if err != nil {
			return err
		}
		if _, err := w.Write(chunk.Data); err != nil {
			return err
		}
		next = chunk.Sequence + 1
	}
	return nil
}

// listNames returns each file's name, by the subject of its metadata. The store's own List needs a consumer.
func (s BlobStore) listNames(ctx context.Context) (map[string]string, error) {
	prefix, names := objectPrefix(s.bucket)+"M.", map[string]string{}
	suffixes, err := s.bus.listSubjects(ctx, objectStream(s.bucket), prefix)
	for _, encoded := range suffixes {
		name, _ := base64.URLEncoding.DecodeString(encoded)
		names[prefix+encoded] = string(name)
	}
	return names, err
}

// DeleteUnused deletes the old files that are not in use. The store's own Delete leaves a marker for good.
func (s BlobStore) DeleteUnused(ctx context.Context, inUse map[string]bool) error {
	names, err := s.listNames(ctx)
	for subject, name := range names {
		if !inUse[name] {
			if err := s.deleteIfOld(ctx, subject); err != nil {
				return err
			}
		}
	}
	return err
}

// deleteIfOld takes the subject of a blob's metadata. It keeps a copy that is sent meanwhile.
func (s BlobStore) deleteIfOld(ctx context.Context, subject string) error {
	stream := objectStream(s.bucket)
	metadata, err := s.bus.getLastMessage(ctx, stream, subject)
	if metadata == nil || s.expires() && time.Since(metadata.Time) < 2*reuploadAge {
		return err
	}
	if err := s.bus.purgeStream(ctx, stream, jetstream.WithPurgeSubject(subject), jetstream.WithPurgeSequence(metadata.Sequence+1)); err != nil {
		return err
	}
	var info jetstream.ObjectInfo
	if err := json.Unmarshal(metadata.Data, &info); err != nil {
		return err
	}
	return s.bus.purgeStream(ctx, stream, jetstream.WithPurgeSubject(s.chunkSubject(&info)))
}

func (s BlobStore) chunkSubject(info *jetstream.ObjectInfo) string {
	return objectPrefix(s.bucket) + "C." + info.NUID
}
