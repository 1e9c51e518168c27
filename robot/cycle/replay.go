package cycle

import (
	"math"
	"slices"
)

const (
	// maxChunks is how many chunks of the feed are remembered: about 250 cycles.
	maxChunks, chunksPerCycle = 4096, 16
	// minReplayCycles is how much of a cycle's motion must repeat bit for bit.
	minReplayCycles = 0.6
	// rateFrameCount is the number of frames from which the feed's rate is estimated.
	rateFrameCount = 32
)

// replayDetector finds motion that recurs bit for bit. It uses content-defined chunking, which cuts
// a copy at the same frames wherever the copy starts.
type replayDetector struct {
	// Chunks is a ring buffer of hashes.
	Chunks []uint64
	Oldest int
	// FrameHash is that of the last frame, and ChunkHash that of all since the last cut.
	FrameHash, ChunkHash uint64
	// ChunkLength is the mean number of frames in a chunk.
	ChunkLength, FrameCount uint64
	// ChunkStart is the clock at the last cut. Repeated is the motion that has recurred since the timestamp Since.
	ChunkStart, Repeated, Since float64

	known map[uint64]bool
}

func mixHash(hash, value uint64) uint64 {
	hash = (hash ^ value) * 0x9e3779b97f4a7c15
	return hash ^ hash>>29
}

// add takes a frame of the moving machine. clock counts seconds of motion, cycleLength to a cycle.
func (d *replayDetector) add(f *frame, clock, cycleLength float64) {
	var hash uint64
	for _, value := range f.Pose {
		hash = mixHash(hash, math.Float64bits(value))
	}
	if hash == d.FrameHash {
		return
	}
	d.FrameHash, d.ChunkHash = hash, mixHash(d.ChunkHash, hash)
	if d.FrameCount++; d.FrameCount == rateFrameCount {
		d.ChunkLength = uint64(clamp(cycleLength*rateFrameCount/max(clock, minStep)/chunksPerCycle, 3, 1<<20))
	}
	if d.ChunkLength == 0 || mixHash(hash, 1)>>8%d.ChunkLength != 0 {
		return
	}
	if d.remember(d.ChunkHash) {
		d.Repeated += clock - d.ChunkStart
	} else {
		d.Repeated, d.Since = 0, f.Timestamp
	}
	d.ChunkHash, d.ChunkStart = 0, clock
}

// remember stores a chunk's hash, and reports whether it was known before.
func (d *replayDetector) remember(chunk uint64) bool {
	if d.known == nil {
		d.known = make(map[uint64]bool, len(d.Chunks))
		for _, stored := range d.Chunks {
			d.known[stored] = true
		}
	}
	if d.known[chunk] {
		return true
	}
	if len(d.Chunks) < maxChunks {
		d.Chunks = append(d.Chunks, chunk)
	} else {
		delete(d.known, d.Chunks[d.Oldest])
		d.Chunks[d.Oldest], d.Oldest = chunk, (d.Oldest+1)%maxChunks
	}
	d.known[chunk] = true
	return false
}

// replayLearner decides whether repetition is suspect. It is not if training repeats itself, or rests
// at exactly the same poses, as a feed of set points does.
type replayLearner struct {
	detector             replayDetector
	clock, longest       float64
	lastStops            map[int]vector
	stopCount, sameCount int
}

func (l *replayLearner) addFrame(f *localizedFrame, cycleLength float64) {
	if !f.stationary {
		l.clock += max(f.Advance, 0)
		l.detector.add(f.frame, l.clock, cycleLength)
		l.longest = max(l.longest, l.detector.Repeated)
	}
}

func (l *replayLearner) addStop(move int, offset vector) {
	l.stopCount, l.sameCount = l.stopCount+1, l.sameCount+ifElse(slices.Equal(l.lastStops[move], offset), 1, 0)
	l.lastStops[move] = offset
}

// threshold returns the program's ReplayCycles. Only rests show noise for certain.
func (l *replayLearner) threshold(cycleLength float64) float64 {
	if l.longest >= minReplayCycles*cycleLength/3 || l.sameCount > l.stopCount/4 {
		return 0
	}
	return ifElse(l.stopCount < 2*minCycles, 4.0, 1) * minReplayCycles
}
