package timing

import (
	"cmp"
	"context"
	"math"
	"slices"

	"github.com/tellwatt/tellwatt/gcode"
	"github.com/tellwatt/tellwatt/internal/stats"
)

// candidate is one set of limits and a queue, with how badly it explains the training prints.
type candidate struct {
	limits gcode.Limits
	queue  Queue
	loss   float64
}

// search looks for the limits and the queue that explain the training prints.
type search struct {
	ctx      context.Context
	excerpts []*excerpt
}

// Residuals count in proportion between these sizes, in seconds. Smaller ones are rounding, and
// larger ones stalls of the host.
const minResidual, maxResidual = 0.01, 1.0

func (s search) getResiduals(limits gcode.Limits, queue Queue) (residuals []float64) {
	for _, excerpt := range s.excerpts {
		residuals = append(residuals, excerpt.getResiduals(limits, queue)...)
	}
	return residuals
}

func (s search) evaluate(limits gcode.Limits, queue Queue) candidate {
	c := candidate{limits: limits, queue: queue}
	for _, residual := range s.getResiduals(limits, queue) {
		size := math.Hypot(residual, minResidual)
		c.loss += size / (1 + size/maxResidual)
	}
	return c
}

// try returns the better candidate. The new one must be clearly better, so that what the prints
// leave open stays at its nominal value.
func (s search) try(best candidate, limits gcode.Limits, queue Queue) candidate {
	const minImprovement = 0.003
	if limits == best.limits && queue == best.queue || s.ctx.Err() != nil {
		return best
	}
	if c := s.evaluate(limits, queue); c.loss < (1-minImprovement)*best.loss {
		return c
	}
	return best
}

// descend scales each parameter by factor, either way, for as long as that helps.
func (s search) descend(best candidate, factor float64, parameters []searchParameter) candidate {
	for _, parameter := range parameters {
		for _, factor := range []float64{1 / factor, factor} {
			for last := math.Inf(1); best.loss < last; {
				last = best.loss
				best = s.try(best, parameter.scale(best.limits, factor), best.queue)
			}
		}
	}
	return best
}

// refine takes Gauss-Newton steps on the logarithms of all parameters at once, which follows the
// valleys in which one limit makes up for another.
func (s search) refine(best candidate) candidate {
	const probe, maxIterations, priorDeviation = 1.05, 8, 0.5
	for range maxIterations {
		start, residuals := best, s.getResiduals(best.limits, best.queue)
		probed := make([][]float64, len(parameters))
		for index, parameter := range parameters {
			probed[index] = s.getResiduals(parameter.scale(start.limits, probe), start.queue)
		}
		row, meanLoss := make([]float64, len(parameters)), start.loss/float64(len(residuals)+1)
		filter := stats.NewKalmanFilter(row, slices.Repeat([]float64{priorDeviation}, len(row)))
		for i, residual := range residuals {
			for index := range row {
				row[index] = (probed[index][i] - residual) / math.Log(probe)
			}
			// This variance reweights least squares to the loss. Neighbouring residuals share blocks.
			const correlatedCount = 10
			size := math.Abs(residual) + meanLoss/2
			filter.Update(row, -residual, correlatedCount*meanLoss*size*(1+size/maxResidual)*(1+size/maxResidual))
		}
		for _, stride := range []float64{0.4, 1, 2} {
			limits := start.limits
			for index, logFactor := range filter.Mean {
				limits = parameters[index].scale(limits, math.Exp(min(max(stride*logFactor, -1), 1)))
			}
			best = s.try(best, limits, start.queue)
		}
		if best.loss > 0.98*start.loss {
			break
		}
	}
	return best
}

func (s search) fitQueue(best candidate) candidate {
	for _, blocks := range []int{4, 7, 11, 14, 18, 24, 30, 45, 62} {
		best = s.try(best, best.limits, Queue{MinBlocks: blocks, MaxBlocks: blocks})
	}
	best = s.try(best, best.limits, klipperQueue)
	for last := math.Inf(1); best.loss < last && best.queue.Seconds == 0; {
		last = best.loss
		for _, blocks := range []int{max(best.queue.MinBlocks-1, 0), best.queue.MinBlocks + 1} {
			best = s.try(best, best.limits, Queue{MinBlocks: blocks, MaxBlocks: blocks})
		}
	}
	return best
}

// fitLimits searches under each cornering rule that the queue's firmware has.
func (s search) fitLimits(start gcode.Limits) candidate {
	const majorParameterCount = 4
	first := s.fitQueue(candidate{limits: start, loss: math.Inf(1)})
	first = s.fitQueue(s.descend(first, 1.5, parameters[:majorParameterCount]))
	var candidates []candidate
	for rule, flavor := range map[gcode.Cornering]gcode.Flavor{gcode.JunctionDeviation: gcode.Marlin, gcode.ClassicJerk: gcode.Marlin, gcode.SquareCorner: gcode.Klipper} {
		if (flavor == gcode.Klipper) != (first.queue == klipperQueue) {
			continue
		}
		// Speed caps start high, or the other limits would make up for them.
		limits := gcode.Limits{
			Cornering: rule, AxisSpeed: gcode.Axes{500, 500, 15, 80}, Accel: first.limits.Accel, TravelAccel: first.limits.Accel, RetractAccel: first.limits.Accel,
		}.Or(gcode.StockLimits(flavor))
		c := s.descend(s.evaluate(limits, first.queue), 1.5, parameters[:majorParameterCount])
		candidates = append(candidates, s.refine(s.descend(s.refine(c), 2, parameters)))
	}
	best := slices.MinFunc(candidates, func(a, b candidate) int {
		return cmp.Or(cmp.Compare(a.loss, b.loss), cmp.Compare(a.limits.Cornering, b.limits.Cornering))
	})
	return s.refine(s.descend(s.fitQueue(best), 1.4, parameters))
}

// findBound moves each parameter as far as the prints allow, by steps of factor.
func (s search) findBound(best candidate, factor float64) gcode.Limits {
	const lossTolerance = 1.03
	bound := best.limits
	move := searchParameter.scale
	if factor < 1 {
		move = searchParameter.lowerBound
	}
	for _, parameter := range slices.Backward(parameters) {
		for _, exponent := range []float64{8, 4, 2, 1} {
			if next := move(parameter, bound, math.Pow(factor, exponent)); s.evaluate(move(parameter, best.limits, math.Pow(factor, exponent)), best.queue).loss <= lossTolerance*best.loss {
				bound = next
				break
			}
		}
	}
	return bound
}

// Fit finds the limits and the queue that explain the prints, starting from the model's own.
func (m *Model) Fit(ctx context.Context, prints []Print) error {
	excerpts, err := newExcerpts(prints)
	if err != nil {
		return err
	}
	const boundStep, minAdvanceCount = 1.3, 150
	s := search{ctx, excerpts}
	best := s.fitLimits(m.Limits)
	m.Limits, m.Queue, m.Alternatives = best.limits, best.queue, [2]gcode.Limits{s.findBound(best, 1/boundStep), s.findBound(best, boundStep)}
	// One print in whole percent cannot tell the limits or the cornering rules apart.
	if countAdvances(prints) < minAdvanceCount {
		m.Alternatives = getWidestBounds(m.Limits)
	}
	m.isLearned = false
	if m.Queue != klipperQueue {
		m.Queue = newBlockQueue(m.Queue.MinBlocks)
	}
	return ctx.Err()
}

// countAdvances returns how often the reported line changed.
func countAdvances(prints []Print) (count int) {
	for _, progress := range prints {
		for index := 1; index < len(progress.Reports); index++ {
			if progress.Reports[index].Line != progress.Reports[index-1].Line {
				count++
			}
		}
	}
	return count
}
