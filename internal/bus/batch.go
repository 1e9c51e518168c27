package bus

import (
	"bytes"
	"crypto/rand"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/klauspost/compress/snappy"

	"github.com/tellwatt/tellwatt/internal/domain"
	"github.com/tellwatt/tellwatt/recording"
)

// Batch is one message of a machine's samples stream. It begins a run, ends it, or holds samples or a
// collector's notice.
type Batch struct {
	// Number rises with each batch of a machine. Readers skip a batch whose number they have
	// passed, which makes it safe to send one again however much later.
	Number uint64
	Run    string
	// Released is when the first of the samples left the merge.
	Released time.Time
	Begin    *domain.RunHeader
	// Resumed marks a Begin that a collector repeats after a restart, in case the first was lost.
	Resumed bool
	End     bool
	Notice  *recording.Notice
	Samples Samples
}

// NewRunID returns a run's ID: its start in UTC, and enough that is random to keep a fleet's apart.
func NewRunID() string {
	return time.Now().UTC().Format("20060102-150405-") + strings.ToLower(rand.Text()[:8])
}

// FirstNumber returns where a new series of batch numbers starts: after any series that came before
// it, even if the clock has stepped back since.
func FirstNumber(now time.Time, earlier uint64) uint64 {
	return max(uint64(max(now.Unix(), 0)), earlier>>seriesShift+1) << seriesShift
}

const seriesShift = 32

// IsSameSeries reports whether two batch numbers come from the same FirstNumber.
func IsSameSeries(a, b uint64) bool { return a>>seriesShift == b>>seriesShift }

// A batch is stored as its version, type, number, release time, run and body. Spools and streams
// outlive an upgrade, so a change to this needs a new version.
// Version 2 added claims, RunHeader.Config, resumeBatch and snappyBatch; version 1 is a subset of it.
const batchVersion = 2

const (
	samplesBatch byte = iota
	beginBatch
	endBatch
	noticeBatch
	resumeBatch
	// snappyBatch is a samplesBatch whose body is compressed.
	snappyBatch
)

// Encode returns the batch as it is sent and spooled.
func (b *Batch) Encode() []byte {
	kind, body := samplesBatch, []byte(b.Samples)
	// Strings, finite numbers and booleans always encode.
	switch {
	case b.Begin != nil:
		if kind = beginBatch; b.Resumed {
			kind = resumeBatch
		}
		body, _ = MarshalMessage(*b.Begin)
	case b.Notice != nil:
		kind = noticeBatch
		body, _ = MarshalMessage(*b.Notice)
	case b.End:
		kind = endBatch
	}
	data := append(make([]byte, 0, batchPrefix+len(b.Run)+len(body)), batchVersion, kind)
	data = binary.LittleEndian.AppendUint64(data, b.Number)
	data = binary.LittleEndian.AppendUint64(data, uint64(b.Released.UnixMicro()))
	return append(append(append(data, byte(len(b.Run))), b.Run...), body...)
}

const batchPrefix = 19

// getBodyOffset returns where an encoded batch's body begins. data has at least batchPrefix bytes.
func getBodyOffset(data []byte) int { return batchPrefix + int(data[batchPrefix-1]) }

// DecodeBatch reads and validates a batch. Its samples share memory with data.
func DecodeBatch(data []byte) (Batch, error) {
	if len(data) > 0 && data[0] > batchVersion {
		return Batch{}, fmt.Errorf("the batch has version %d: %w", data[0], ErrNewerVersion)
	}
	if len(data) < batchPrefix || data[0] == 0 || data[1] > snappyBatch || len(data) < getBodyOffset(data) {
		return Batch{}, errors.New("the batch is malformed")
	}
	body := data[getBodyOffset(data):]
	batch := Batch{
		Number:   binary.LittleEndian.Uint64(data[2:]),
		Released: time.UnixMicro(int64(binary.LittleEndian.Uint64(data[10:]))),
		Run:      string(data[batchPrefix : len(data)-len(body)]),
		End:      data[1] == endBatch,
	}
	switch data[1] {
	case beginBatch, resumeBatch:
		header, err := UnmarshalMessage[domain.RunHeader](body)
		if err != nil {
			return Batch{}, err
		}
		batch.Begin, batch.Resumed = &header, data[1] == resumeBatch
		return batch, errors.Join(ValidateName(batch.Run), header.Validate())
	case noticeBatch:
		notice, err := UnmarshalMessage[recording.Notice](body)
		batch.Notice = &notice
		return batch, err
	case snappyBatch:
		size, err := snappy.DecodedLen(body)
		if err == nil && size <= maxCompressedBytes {
			batch.Samples, err = snappy.Decode(nil, body)
		}
		if err != nil || size > maxCompressedBytes {
			return Batch{}, errors.New("the batch's compressed samples are malformed")
		}
		return batch, batch.Samples.validate()
	case samplesBatch:
		batch.Samples = body
		return batch, batch.Samples.validate()
	}
	return batch, nil
}

// maxCompressedBytes leaves out a push or a backlog, where the time matters more.
const maxCompressedBytes = 16 << 10

// compressBatch returns the shorter form of an encoded batch. A printer's samples are largely NaNs and repeats.
func compressBatch(data []byte) []byte {
	if len(data) < batchPrefix || len(data) > maxCompressedBytes || data[1] != samplesBatch {
		return data
	}
	headSize := min(len(data), getBodyOffset(data))
	compressed := slices.Concat(data[:headSize], snappy.Encode(nil, data[headSize:]))
	if compressed[1] = snappyBatch; len(compressed) < len(data) {
		return compressed
	}
	return data
}

// JoinBatches appends the samples of the encoded batch next to the encoded batch first, if both hold samples
// of one run.
func JoinBatches(first, next []byte) (joined []byte, ok bool) {
	head := func(data []byte) []byte {
		if len(data) < batchPrefix || data[0] != batchVersion || data[1] != samplesBatch {
			return nil
		}
		return data[batchPrefix-1 : min(len(data), getBodyOffset(data))]
	}
	run := head(next)
	if run == nil || !bytes.Equal(run, head(first)) {
		return first, false
	}
	return append(first, next[batchPrefix-1+len(run):]...), true
}
