package jobs

import (
	"bytes"
	"math"
	"slices"

	"github.com/tellwatt/tellwatt/gcode"
)

const (
	// searchRadius is how many commands a host may add or drop without the position being uncertain.
	searchRadius = 8
	// anchorLength is how many commands in a row fix a position anywhere in the job.
	anchorLength = 3
)

// Follower follows the commands that a printer acknowledges through the trusted job.
type Follower struct {
	steps
	// next indexes the step that is due. It means nothing until placed.
	next           int
	isSynchronized bool
	recent         []uint32
	// endCode indexes the first step after the part.
	endCode int
	// sorted holds each step's hash above its index. It is made when the position is first uncertain.
	sorted []uint64
}

// NewFollower prepares for one print, which may be in progress.
func NewFollower(job *gcode.Job) (*Follower, error) {
	all, err := readSteps(job)
	endCode, _ := slices.BinarySearch(all.lines, int32(job.Info().LastLine+1))
	return &Follower{steps: all, endCode: endCode}, err
}

// Start returns the index of the last of these commands at which the job begins, or 0. Those before
// it were sent by hand, and may look like later lines of the job.
func (f *Follower) Start(commands []string) int {
	var hashes []uint32
	var indexes []int
	for i, command := range commands {
		if hash, counts := hashCommand([]byte(command)); counts {
			hashes, indexes = append(hashes, hash), append(indexes, i)
		}
	}
	opening := f.hashes[:min(anchorLength, len(f.hashes))]
	for at := len(hashes) - max(len(opening), 1); at >= 0; at-- {
		if slices.Equal(hashes[at:at+len(opening)], opening) {
			f.isSynchronized = true
			return indexes[at]
		}
	}
	return 0
}

// Fit is how a command relates to the trusted job.
type Fit uint8

// The ways in which a command can fit.
const (
	// Unlocated is a command that says nothing about the position in the job.
	Unlocated Fit = iota
	// Matched is the job's own command.
	Matched
	// Travel is a move in X or Y that does not extrude and is not due, as when a host parks the nozzle.
	Travel
	// Foreign extrudes, and is nowhere in the job.
	Foreign
)

// Line returns the line of an acknowledged command, or of the one that a Foreign command took the
// place of. It is 0 for the rest.
func (f *Follower) Line(command string) (line int, fit Fit) {
	hash, counts := hashCommand([]byte(command))
	if !counts {
		return 0, Unlocated
	}
	f.recent = append(f.recent[max(0, len(f.recent)-anchorLength+1):], hash)
	at, found := f.findNearby(hash)
	if !found {
		at, found = f.findAnywhere()
	}
	switch {
	case found:
		f.next, f.isSynchronized = at+1, true
		return int(f.lines[at]), Matched
	case !f.isSynchronized || f.Done() || !bytes.ContainsAny(moveWords(command), "XY"):
		return 0, Unlocated
	case !Extrudes(command):
		return 0, Travel
	case len(f.stepsWith(hash)) > 0:
		// The host has jumped, and where to will show.
		f.isSynchronized = false
		return 0, Unlocated
	}
	f.next++
	return int(f.lines[f.next-1]), Foreign
}

// Done reports whether the job's last command has been acknowledged.
func (f *Follower) Done() bool { return f.isSynchronized && f.next == len(f.hashes) }

func (f *Follower) findNearby(hash uint32) (at int, found bool) {
	for distance := 0; f.isSynchronized && distance <= searchRadius; distance++ {
		for _, at := range [...]int{f.next + distance, f.next - distance} {
			if at >= 0 && at < len(f.hashes) && f.hashes[at] == hash && (distance == 0 || f.matchesPrevious(at)) {
				return at, true
			}
		}
	}
	return 0, false
}

// matchesPrevious reports whether the command before the latest is also the one before a step. One alone
// proves little, since hosts also send commands such as G92 E0 by themselves.
func (f *Follower) matchesPrevious(at int) bool {
	return at > 0 && len(f.recent) > 1 && f.hashes[at-1] == f.recent[len(f.recent)-2]
}

// findAnywhere finds the recent commands in the job. Layers repeat, so it takes only a position that is
// unique, and none in the end code, which a host may also send when it cancels.
func (f *Follower) findAnywhere() (at int, found bool) {
	if len(f.recent) < anchorLength {
		return 0, false
	}
	for _, step := range f.stepsWith(f.recent[anchorLength-1]) {
		if end := int(uint32(step)); end >= anchorLength-1 && end < f.endCode && slices.Equal(f.hashes[end-anchorLength+1:end+1], f.recent) {
			if found {
				return 0, false
			}
			at, found = end, true
		}
	}
	return at, found
}

// stepsWith returns the part of sorted that has a hash.
func (f *Follower) stepsWith(hash uint32) []uint64 {
	if f.sorted == nil {
		f.sorted = make([]uint64, len(f.hashes))
		for i, each := range f.hashes {
			f.sorted[i] = uint64(each)<<32 | uint64(i)
		}
		slices.Sort(f.sorted)
	}
	from, _ := slices.BinarySearch(f.sorted, uint64(hash)<<32)
	to, _ := slices.BinarySearch(f.sorted, uint64(hash)<<32|math.MaxUint32)
	return f.sorted[from:to]
}
