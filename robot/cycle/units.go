package cycle

import (
	"errors"
	"fmt"
	"slices"

	"github.com/tellwatt/tellwatt/recording"
)

const maxRawPoses, recentPoseCount = 600, 12

// sampleRawPoses returns raw joints and positions from all along some runs.
func sampleRawPoses(runs []recording.Run, layout recording.Layout) (poses []vector) {
	runs = filterSlice(runs, func(run recording.Run) bool {
		return run.Layout.Joints == layout.Joints && run.Layout.Position == layout.Position && len(run.Samples) > 0
	})
	for i := 0; i < maxRawPoses && len(runs) > 0; i++ {
		samples := runs[i%len(runs)].Samples
		if values := samples[quasiRandomIndex(i/len(runs), len(samples))].Values; values != nil {
			poses = append(poses, mapSlice(values[:layout.PoseWidth()], func(value float64) float64 { return roundSize(clamp(value, -maxMagnitude, maxMagnitude)) }))
		}
	}
	return poses
}

// recentPoses is a ring buffer of a feed's raw joints and positions, a quarter of a second apart.
type recentPoses struct {
	Poses    []vector
	Next     int
	NextTime float64
}

func (r *recentPoses) add(pose vector, time float64) {
	const spacing = 0.25
	if len(r.Poses) > 0 && (time < r.NextTime || slices.Equal(pose, r.Poses[(r.Next+len(r.Poses)-1)%len(r.Poses)])) {
		return
	}
	if len(r.Poses) < recentPoseCount {
		r.Poses = append(r.Poses, nil)
	}
	r.Poses[r.Next] = append(r.Poses[r.Next][:0], pose...)
	r.Next, r.NextTime = (r.Next+1)%recentPoseCount, time+spacing
}

// unitMismatch is a way in which a feed's values may differ from those of training.
type unitMismatch struct {
	factor  float64
	message string
}

var (
	jointMismatches = []unitMismatch{
		{1, "the joints are in another order than in training; map them with --column j1=NAME and so on"},
		{1 / degreesPerRadian, "the joints are in degrees, but the model was trained on radians"},
		{degreesPerRadian, "the joints are in radians, but the model was trained on degrees"},
	}
	lengthMismatches = []unitMismatch{
		{1, "x, y and z are in another order than in training; map them with --column x=NAME and so on"},
		{1000, "the position is in metres, but the model was trained on mm"},
		{0.001, "the position is in mm, but the model was trained on metres"},
		{25.4, "the position is in inches, but the model was trained on mm"},
	}
)

// diagnoseUnits returns an error if a feed that has never followed the task is that task in another
// unit or order of columns. Sorting each pose's values makes the order irrelevant.
func (d *detector) diagnoseUnits() error {
	feed, trained := d.reader.feed, d.model.Space.Layout
	byJoints := !d.reader.isCartesian() || d.reader.computesPosition()
	selectPart := func(layout recording.Layout, poses []vector) []vector {
		return mapSlice(poses, func(pose vector) vector { return ifElse(byJoints, pose[:layout.Joints], pose[layout.Joints:]) })
	}
	recent := selectPart(feed, d.Recent.Poses)
	learned := selectPart(trained, slices.Concat(mapSlice(d.model.Programs, func(p *program) []vector { return p.RawPoses })...))
	switch {
	case len(recent) < 2 || len(learned) == 0:
		return nil
	case len(learned[0]) == len(recent[0]):
	case byJoints && !slices.ContainsFunc(recent, func(joints vector) bool { return !exceedsRadians(joints) }):
		return errors.New("the joints are in degrees, but radians are needed")
	case d.Checkers[d.Running].Aggregator.Checked == 0:
		return fmt.Errorf("the recording's %s never come near the task that was learned from %s; check their units and order, and that both mean the same tool and frame",
			ifElse(byJoints, "joints", "positions"), ifElse(byJoints, "positions", "joints"))
	default:
		return nil
	}
	unchanged, sorted := meanNearestDistance(recent, learned), scaleAndSort(learned, 1)
	if !byJoints && unchanged < 0.05*maxDistanceFromFirst(learned) {
		// The feed is near the task as it is, so this is an offset.
		return nil
	}
	for _, mismatch := range ifElse(byJoints, jointMismatches, lengthMismatches) {
		scaled := scaleAndSort(recent, mismatch.factor)
		// A factor above 1 also enlarges the residual, while unscaled values may all be near a learned pose at zero.
		maxDistance := max(mismatch.factor, 1) * unchanged / 4
		if distance := meanNearestDistance(scaled, sorted); distance < maxDistance && (byJoints || maxDistanceFromFirst(scaled) > 0.01*maxDistanceFromFirst(learned)) && distance < min(0.03*maxDistanceFromFirst(learned), 0.2*maxDistanceFromFirst(scaled)) {
			return errors.New(mismatch.message)
		}
	}
	return nil
}

func scaleAndSort(poses []vector, factor float64) []vector {
	return mapSlice(poses, func(pose vector) vector { return slices.Sorted(slices.Values(pose.scaled(factor))) })
}

func meanNearestDistance(poses, learned []vector) (mean float64) {
	for _, pose := range poses {
		mean += slices.Min(mapSlice(learned, pose.distance)) / float64(len(poses))
	}
	return mean
}

func maxDistanceFromFirst(poses []vector) float64 {
	return slices.Max(mapSlice(poses, poses[0].distance))
}
