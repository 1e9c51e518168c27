// Package svm is the method that the paper compares itself with: a one-class support vector machine
// on where the arm is (Narayanan and Bobba, 2018). It sees a changed path, but not a changed speed
// or order of moves.
package svm

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/tellwatt/tellwatt/detect"
	"github.com/tellwatt/tellwatt/recording"
	"github.com/tellwatt/tellwatt/robot"
	"github.com/tellwatt/tellwatt/robot/kinematics"
)

const (
	// These bound the solver's cache to 100 MB.
	maxPoints, maxRarePoints = 4000, 1000
	// nu is the fraction of training points that may be left outside. They are all clean.
	nu = 0.001
	// tolerance ends the solver, as a fraction of the sum of the weights.
	tolerance = 1e-5
	// The kernel's width is the task's span over 4, 8, and so on up to this.
	maxDivisor = 128
	// nominal is the clean points, in a thousand, that the choice of width must accept.
	nominal = 995
	probes  = 2000
)

// Method is the one-class SVM. The zero value is ready to use.
type Method struct {
	// Arm, if set, has the machine work on the tool's position, from a feed of that or of joints.
	Arm *kinematics.Arm
}

// Train learns where the arm goes. It tries several widths of kernel, and keeps the one that rejects
// the most displaced points while it accepts the clean ones.
func (m Method) Train(ctx context.Context, runs []recording.Run, options detect.Options) (detect.Model, error) {
	learn := func(task *robot.Task, segments []robot.Series) (machine, error) {
		random := rand.New(rand.NewPCG(options.Seed, 0))
		points, validationRatio := split(task, segments)
		displaced := displace(validationRatio, task.Range.Span(), random)
		var best machine
		maxCount := -1
		for divisor := 4.0; divisor <= maxDivisor; divisor *= 2 {
			if err := ctx.Err(); err != nil {
				return best, err
			}
			width := task.Range.Span() / divisor
			trial := solve(points, 1/(width*width), nu, tolerance*nu*float64(points.Len()))
			if rejected := trial.rowsBeyond(trial.limit(validationRatio), displaced).Len(); rejected > maxCount {
				best, maxCount = trial, rejected
			}
		}
		n := points.Len()
		if points = best.addRarePoses(points, validationRatio, segments); points.Len() > n {
			best = solve(points, best.Gamma, nu, tolerance*nu*float64(points.Len()))
		}
		return best, nil
	}
	return robot.Trainer[machine]{Arm: m.Arm, TimeIndependent: true, Fit: learn}.Train(ctx, runs, options)
}

// Decode reads a stored model.
func (Method) Decode(data []byte) (detect.Model, error) { return robot.Decode[machine](data) }

// split samples the segments, and divides them into two halves a cycle at a time. The thresholds then
// allow for how cycles differ, not only for how samples do.
func split(task *robot.Task, segments []robot.Series) (first, second robot.Series) {
	rows := robot.Sample(segments, 2*maxPoints)
	cycleCount := max(robot.Rows(segments)/task.CycleLength()/2*2, 2)
	halves := [2]robot.Series{{Width: rows.Width}, {Width: rows.Width}}
	for row := range rows.Len() {
		half := &halves[row*min(cycleCount, rows.Len())/rows.Len()%2]
		half.Values = append(half.Values, rows.Row(row)...)
	}
	return robot.Sample(halves[:1], maxPoints), halves[1]
}

// displace moves some rows in random directions, by 0.03 % to 10 % of the span.
func displace(rows robot.Series, span float64, random *rand.Rand) robot.Series {
	displaced, direction := robot.Series{Width: rows.Width}, make([]float64, rows.Width)
	for probe := range probes {
		for axis := range direction {
			direction[axis] = random.NormFloat64()
		}
		floats.Scale(0.1*span*math.Pow(300, -random.Float64())/floats.Norm(direction, 2), direction)
		floats.Add(direction, rows.Row(probe%rows.Len()))
		displaced.Values = append(displaced.Values, direction...)
	}
	return displaced
}

func (m *machine) width() float64 { return 1 / math.Sqrt(m.Gamma) }

// limit returns how far out all but the rarest clean points lie.
func (m *machine) limit(clean robot.Series) float64 {
	distances := make([]float64, clean.Len())
	for row := range distances {
		distances[row] = m.outside(clean.Row(row))
	}
	slices.Sort(distances)
	return distances[len(distances)*nominal/1000]
}

// rowsBeyond returns the rows that lie further out than a limit.
func (m *machine) rowsBeyond(limit float64, rows robot.Series) robot.Series {
	far := robot.Series{Width: rows.Width}
	for row := range rows.Len() {
		if m.outside(rows.Row(row)) > limit {
			far.Values = append(far.Values, rows.Row(row)...)
		}
	}
	return far
}

// addRarePoses adds the training rows that sampling left far outside, such as a move that was made
// once. Each would otherwise raise the threshold to its own distance.
func (m *machine) addRarePoses(points, clean robot.Series, segments []robot.Series) robot.Series {
	limit := max(2*m.limit(clean), m.width()/2)
	var rare []robot.Series
	for _, segment := range segments {
		rare = append(rare, m.rowsBeyond(limit, segment))
	}
	points.Values = append(points.Values, robot.Sample(rare, maxRarePoints).Values...)
	return points
}

// outside turns the decision value into the distance from a straight path that would give it, so that
// errors have the unit of the axes. It is 0 inside the boundary.
func (m *machine) outside(point []float64) float64 {
	if sum := m.sum(point); sum > 0 {
		return math.Sqrt(max(math.Log(m.Rho)-math.Log(sum), 0) / m.Gamma)
	}
	nearest := math.Inf(1)
	for i := range m.Weights {
		nearest = min(nearest, squaredDistance(point, m.Vectors.Row(i)))
	}
	return math.Sqrt(nearest)
}

func (m machine) Validate(task *robot.Task) error {
	if !m.Vectors.IsValid(task.Feed.Axes()) || len(m.Weights) != m.Vectors.Len() || len(m.Weights) == 0 || len(m.Weights) > maxPoints+maxRarePoints ||
		!robot.IsBounded(m.Weights...) || floats.Min(m.Weights) <= 0 || m.Rho <= 0 || m.Gamma < 1e-20 || task.Feed.Inputs > 0 {
		return errors.New("the model has no usable support vectors")
	}
	return nil
}

func (m machine) Describe(task *robot.Task) string {
	return fmt.Sprintf("The path is bounded by %d support vectors, with a kernel %s wide.", len(m.Weights), task.FormatDistance(m.width()))
}

func (m machine) Start(*robot.Task) robot.Comparison {
	return robot.Comparison{Memory: 1, Errors: 1, Compare: func(history *robot.History, errors []float64) robot.CheckLevel {
		errors[0] = m.outside(history.Row(history.Len() - 1))
		return robot.FullyChecked
	}}
}
