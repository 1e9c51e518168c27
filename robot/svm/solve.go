package svm

import (
	"math"

	"github.com/tellwatt/tellwatt/robot"
)

// maxExponent is the exponent past which the kernel, under 1e-13, is taken for zero.
const maxExponent = 30

// machine is a one-class SVM with the kernel exp(-Gamma·distance²). Its numbers are scaled as in
// LIBSVM and scikit-learn: the weights add up to nu times the number of training points.
type machine struct {
	Gamma   float64      `json:"gamma"`
	Rho     float64      `json:"rho"`
	Weights []float64    `json:"weights"`
	Vectors robot.Series `json:"vectors"`
}

// sum returns the weighted kernel sum at a point. It is Rho or more where training had points.
func (m *machine) sum(point []float64) float64 {
	sum := 0.0
	for i, weight := range m.Weights {
		if exponent := m.Gamma * squaredDistance(point, m.Vectors.Values[i*len(point):]); exponent < maxExponent {
			sum += weight * math.Exp(-exponent)
		}
	}
	return sum
}

func squaredDistance(a, b []float64) float64 {
	squared := 0.0
	for i, value := range b[:len(a)] {
		squared += (a[i] - value) * (a[i] - value)
	}
	return squared
}

// solver minimises αᵀKα/2 with 0 ≤ α ≤ 1 and Σα = nu·n (Schölkopf et al. 2001), by sequential
// minimal optimisation with the second-order choice of pairs of Fan, Chen and Lin (2005).
type solver struct {
	points          robot.Series
	gamma           float64
	alpha, gradient []float64
	// rows caches the rows of K that were needed, and used lists them. No other point has weight.
	rows [][]float32
	used []int
}

func solve(points robot.Series, gamma, nu, tolerance float64) machine {
	n := points.Len()
	s := &solver{points: points, gamma: gamma, alpha: make([]float64, n), gradient: make([]float64, n), rows: make([][]float32, n)}
	// Starting from points spread through the set is much nearer the end than the first few are.
	total := nu * float64(n)
	starts := int(math.Ceil(total))
	for k := range starts {
		s.shift(k*n/starts, min(total-float64(k), 1))
	}
	const maxStepsPerPoint = 200
	for range maxStepsPerPoint * n {
		if !s.step(tolerance) {
			break
		}
	}
	m := machine{Gamma: gamma, Rho: s.rho(), Vectors: robot.Series{Width: points.Width}}
	for i, alpha := range s.alpha {
		if alpha > 0 {
			m.Weights, m.Vectors.Values = append(m.Weights, alpha), append(m.Vectors.Values, points.Row(i)...)
		}
	}
	return m
}

func (s *solver) row(i int) []float32 {
	if s.rows[i] == nil {
		point, row := s.points.Row(i), make([]float32, len(s.alpha))
		for j := range row {
			if exponent := s.gamma * squaredDistance(point, s.points.Values[j*len(point):]); exponent < maxExponent {
				row[j] = float32(math.Exp(-exponent))
			}
		}
		s.rows[i], s.used = row, append(s.used, i)
	}
	return s.rows[i]
}

func (s *solver) shift(i int, by float64) {
	s.alpha[i] += by
	gradient := s.gradient
	for j, k := range s.row(i)[:len(gradient)] {
		gradient[j] += by * float64(k)
	}
}

// step moves weight between the best pair of points, and reports whether any pair was worth it.
func (s *solver) step(tolerance float64) bool {
	up, lowest := -1, math.Inf(1)
	for i, gradient := range s.gradient {
		if gradient < lowest && s.alpha[i] < 1 {
			up, lowest = i, gradient
		}
	}
	if up < 0 {
		return false
	}
	row := s.row(up)
	var down int
	var widestAxis, bestGain, amount float64
	for _, j := range s.used {
		if gap := s.gradient[j] - lowest; gap > 0 && s.alpha[j] > 0 {
			curvature := max(2-2*float64(row[j]), 1e-12)
			if widestAxis = max(widestAxis, gap); gap*gap > bestGain*curvature {
				down, bestGain, amount = j, gap*gap/curvature, gap/curvature
			}
		}
	}
	if widestAxis < tolerance {
		return false
	}
	amount = min(amount, 1-s.alpha[up], s.alpha[down])
	s.alpha[up], s.alpha[down] = s.alpha[up]+amount, s.alpha[down]-amount
	gradient := s.gradient
	row, other := row[:len(gradient)], s.row(down)[:len(gradient)]
	for j := range gradient {
		gradient[j] += amount * float64(row[j]-other[j])
	}
	return true
}

// rho returns the kernel sum on the boundary: that of the points whose weights are at no bound.
func (s *solver) rho() float64 {
	var sum, free, outside float64
	inside := math.Inf(1)
	for i, alpha := range s.alpha {
		switch {
		case alpha <= 0:
			inside = min(inside, s.gradient[i])
		case alpha >= 1:
			outside = max(outside, s.gradient[i])
		default:
			sum, free = sum+s.gradient[i], free+1
		}
	}
	if free == 0 {
		return (inside + outside) / 2
	}
	return sum / free
}
