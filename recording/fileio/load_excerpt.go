package fileio

import "github.com/tellwatt/tellwatt/recording"

const (
	// excerptInterval is the shortest interval, in seconds, between the samples of a decimated excerpt.
	excerptInterval = 0.015
	// excerptBlockCount is the largest number of blocks in an excerpt.
	excerptBlockCount = 6
)

// sampleExcerpt collects a stream's samples in bounded memory. When it is full it first decimates a
// fast feed. After that it keeps only evenly spaced blocks, and doubles their spacing as needed.
type sampleExcerpt struct {
	samples    []recording.Sample
	maxSamples int
	noClock    bool
	decimating bool
	// One block in blockStride is kept. offeredCount counts the samples that decimation has passed.
	blockStride, offeredCount int
	// lastTime is the time of the last of those.
	lastTime float64
	// state is the last announcement, which the first sample of a block repeats.
	state recording.State
	// buffer is the unused part of the allocation that holds the samples' values.
	buffer []float64
}

func (e *sampleExcerpt) add(sample *recording.Sample) {
	const valuesPerBuffer = 1 << 14
	kept := *sample
	announces := kept.State != recording.Unannounced && kept.State != e.state
	if announces {
		e.state = kept.State
	}
	if e.decimating && !e.noClock && !announces && e.offeredCount > 0 && kept.Time-e.lastTime < excerptInterval {
		return
	}
	blockLength := max(e.maxSamples/excerptBlockCount, 1)
	block, startsBlock := e.offeredCount/blockLength, e.offeredCount%blockLength == 0
	if e.offeredCount, e.lastTime = e.offeredCount+1, kept.Time; block%e.blockStride != 0 {
		return
	}
	if startsBlock && e.decimating {
		kept.State = e.state
	}
	if width := len(kept.Values); width > 0 {
		if len(e.buffer) < width {
			e.buffer = make([]float64, max(width, valuesPerBuffer))
		}
		kept.Values, e.buffer = e.buffer[:width:width], e.buffer[width:]
		copy(kept.Values, sample.Values)
	}
	if e.samples = append(e.samples, kept); len(e.samples) >= blockLength*excerptBlockCount {
		e.shrink(blockLength)
	}
}

// shrink runs when the excerpt is full. It reuses the slice of samples.
func (e *sampleExcerpt) shrink(blockLength int) {
	full := e.samples
	if e.samples = full[:0]; !e.decimating {
		e.decimating, e.offeredCount, e.state = true, 0, recording.Unannounced
		for i := range full {
			e.add(&full[i])
		}
		return
	}
	for start := 0; start < len(full); start += 2 * blockLength {
		e.samples = append(e.samples, full[start:start+blockLength]...)
	}
	clear(full[len(e.samples):])
	e.blockStride *= 2
}
