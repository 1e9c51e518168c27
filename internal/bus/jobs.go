package bus

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"

	"github.com/klauspost/compress/gzip"

	"github.com/tellwatt/tellwatt/gcode"
	"github.com/tellwatt/tellwatt/internal/textfile"
)

// compressors are reused, since each allocates more than a small job's size.
var compressors = sync.Pool{New: func() any {
	compressor, _ := gzip.NewWriterLevel(nil, gzip.BestSpeed) // The level is valid.
	return compressor
}}

// CompressJob writes a job for PutCompressedJob. A cluster writes each byte six times, and an SD card wears.
func CompressJob(w io.Writer, job *gcode.Job) error {
	compressor := compressors.Get().(*gzip.Writer)
	defer compressors.Put(compressor)
	compressor.Reset(w)
	_, err := io.Copy(compressor, job.Text())
	return errors.Join(err, compressor.Close())
}

// PutCompressedJob uploads what CompressJob wrote, under the hash of the job's text. Only OpenJob reads it.
func (s BlobStore) PutCompressedJob(ctx context.Context, hash string, file *os.File) error {
	sum := sha256.New()
	size, err := io.Copy(sum, file)
	if err != nil {
		return err
	}
	return s.putAs(ctx, hash, hex.EncodeToString(sum.Sum(nil)), io.NewSectionReader(file, 0, size))
}

// OpenJob fetches a job by way of a file in the scratch directory. Its Info has no Seconds.
func (s BlobStore) OpenJob(ctx context.Context, hash, scratch string) (*gcode.Job, error) {
	file, err := os.CreateTemp(scratch, "job")
	if err != nil {
		return nil, err
	}
	// In a fleet the job keeps its file open, which spares a worker the text of a thousand jobs. A single
	// box spares its SD card instead. Windows cannot remove an open file, so there the next start does.
	defer os.Remove(file.Name())
	if err := errors.Join(s.downloadText(ctx, hash, file), file.Close()); err != nil {
		return nil, err
	}
	job, err := gcode.Open(file.Name(), gcode.Options{KeepOnDisk: !s.bus.IsEmbedded(), SkipTiming: true})
	if err != nil {
		return nil, fmt.Errorf("job %.12s %w: %w", hash, ErrUnusable, errors.Unwrap(err))
	}
	sum := job.SHA256()
	if err := verifyHash(hash, sum[:]); err != nil {
		return nil, err
	}
	return job, nil
}

// downloadText decompresses a job once, since it is read several times.
func (s BlobStore) downloadText(ctx context.Context, hash string, file *os.File) error {
	reader, writer := io.Pipe()
	downloaded := make(chan error, 1)
	go func() {
		downloaded <- s.download(ctx, hash, writer)
		writer.Close()
	}()
	text, err := textfile.Decompress(reader)
	if err == nil {
		_, err = io.Copy(file, io.LimitReader(text, gcode.MaxTextBytes+1))
	}
	reader.Close()
	if downloadErr := <-downloaded; downloadErr != nil && !errors.Is(downloadErr, io.ErrClosedPipe) {
		return downloadErr
	}
	// A full disk may pass, and damaged data will not.
	if _, isFileError := errors.AsType[*os.PathError](err); err == nil || isFileError {
		return err
	}
	return fmt.Errorf("job %.12s %w: %w", hash, ErrUnusable, err)
}
