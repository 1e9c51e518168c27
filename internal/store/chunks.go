package store

import (
	"bytes"
	"database/sql"
	"errors"
	"iter"

	"github.com/klauspost/compress/zstd"
)

// A chunk of up to maxCompressedChunkBytes is compressed, since a printer's repeat themselves and
// an SD card wears. Larger ones are a robot's, or a backlog, where the time matters more.
const maxCompressedChunkBytes = 1 << 20

// zstdMagic cannot begin a chunk of plain samples, whose first byte is a source.
var zstdMagic = []byte("\x28\xb5\x2f\xfd")

// The options are valid, so neither can fail.
var (
	chunkEncoder, _ = zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(64<<10))
	chunkDecoder, _ = zstd.NewReader(nil, zstd.WithDecoderMaxMemory(maxCompressedChunkBytes))
)

func decodeChunk(stored []byte, err error) ([]byte, error) {
	if err != nil || !bytes.HasPrefix(stored, zstdMagic) {
		return stored, err
	}
	return chunkDecoder.DecodeAll(stored, nil)
}

// AddChunk stores more samples of a run under way, up to the batch of this number.
func (t Tx) AddChunk(run string, number uint64, samples []byte) error {
	if len(samples) <= maxCompressedChunkBytes {
		samples = chunkEncoder.EncodeAll(samples, nil)
	}
	return t.exec("INSERT INTO chunks (run, number, samples) VALUES (?, ?, ?)", run, int64(number), samples)
}

// LastChunk returns what the last call of AddChunk stored for a run, or nothing.
func (s *Store) LastChunk(run string) (uint64, []byte, error) {
	var number int64
	var samples []byte
	err := s.readers.QueryRow("SELECT number, samples FROM chunks WHERE run = ? ORDER BY id DESC LIMIT 1", run).Scan(&number, &samples)
	if errors.Is(err, sql.ErrNoRows) {
		return 0, nil, nil
	}
	samples, err = decodeChunk(samples, err)
	return uint64(number), samples, err
}

// Chunks yields a run's stored samples in order. It holds no connection between chunks.
func (s *Store) Chunks(run string) iter.Seq2[[]byte, error] {
	return func(yield func([]byte, error) bool) {
		var id int64
		for {
			var samples []byte
			err := s.readers.QueryRow("SELECT id, samples FROM chunks WHERE run = ? AND id > ? ORDER BY id LIMIT 1", run, id).Scan(&id, &samples)
			if samples, err = decodeChunk(samples, err); errors.Is(err, sql.ErrNoRows) || !yield(samples, err) || err != nil {
				return
			}
		}
	}
}

// DropChunks deletes a run's chunks, a few at a time so that no alert waits behind it.
func (s *Store) DropChunks(run string) error {
	for {
		result, err := s.writer.Exec("DELETE FROM chunks WHERE id IN (SELECT id FROM chunks WHERE run = ? LIMIT 64)", run)
		if err != nil {
			return err
		}
		if deleted, err := result.RowsAffected(); deleted == 0 {
			return err
		}
	}
}
