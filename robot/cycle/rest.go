package cycle

import "slices"

const (
	// minRestSeconds is how long the machine must stand still to be at rest.
	minRestSeconds = 0.09
	// A rest's pose is estimated from at most maxRestSamples, at least restSampleSpacing seconds apart.
	maxRestSamples, restSampleSpacing = 32, 0.035
)

// stationaryRun holds the consecutive frames that lie within a radius of their mean.
type stationaryRun struct {
	Center     vector
	Start, End float64
	Count      int
	// Poses holds some of the poses. LastKept is the time of the last of them.
	Poses    []vector
	LastKept float64
}

func (r *stationaryRun) contains(pose vector, radius float64) bool {
	return r.Count > 0 && pose.distance(r.Center) <= radius
}

// add appends a frame to the run, or starts a new run with it.
func (r *stationaryRun) add(f *frame, continues bool) {
	if r.Count++; continues {
		r.Center.blend(f.Pose, 1/float64(min(r.Count, maxRestSamples)))
	} else {
		r.Count, r.Start, r.Center, r.Poses = 1, f.Time, append(r.Center[:0], f.Pose...), r.Poses[:0]
	}
	if r.End = f.Time; r.Count == 1 || len(r.Poses) < maxRestSamples && f.Time-r.LastKept >= restSampleSpacing {
		r.Poses, r.LastKept = append(r.Poses, f.Pose), f.Time
	}
}

func (r *stationaryRun) duration() float64 { return r.End - r.Start }

func (r *stationaryRun) isRest() bool { return r.Count > 1 && r.duration() >= minRestSeconds }

// isFrozen reports whether the run ends in identical rows, which a stale feed also produces.
func (r *stationaryRun) isFrozen() bool {
	count := len(r.Poses)
	return count > 1 && slices.Equal(r.Poses[count-1], r.Poses[count-2])
}
