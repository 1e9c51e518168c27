package sar

import (
	"math"

	"gonum.org/v1/gonum/stat"
)

// stationary is the largest size of a coefficient. At 1 or more a forecast grows without bound.
const stationary = 0.99999

// process is the model (1 - ar·B)(1 - seasonal·Bˢ)(y - mean) = noise, where B steps one sample back.
type process struct {
	mean, ar, seasonal float64
}

// lag reads a series one period back. A period is seldom a whole number of samples, so it
// interpolates between four of them with a Catmull-Rom spline.
type lag struct {
	// reach is how many samples back the first weight applies.
	reach   int
	weights [4]float64
}

func newLag(period float64) lag {
	whole := math.Ceil(period)
	u := whole - period
	return lag{int(whole) + 1, [4]float64{
		u * (-1 + u*(2-u)) / 2, 1 + u*u*(3*u-5)/2, u * (1 + u*(4-3*u)) / 2, u * u * (u - 1) / 2,
	}}
}

func (l *lag) of(y []float64, t int) float64 {
	near := y[t-l.reach:][:4]
	return l.weights[0]*near[0] + l.weights[1]*near[1] + l.weights[2]*near[2] + l.weights[3]*near[3]
}

// fit minimises the conditional sum of squares. With less than two cycles there is little to fit, and
// the process repeats the last one.
func fit(y []float64, back *lag) process {
	p := process{mean: stat.Mean(y, nil), seasonal: stationary}
	if len(y) < 2*(back.reach-2) || len(y) <= back.reach+1 {
		return p
	}
	sums := products(y, p.mean, back)
	// The residual is linear in each coefficient when the other is held, so the two take turns.
	const maxTurns, settled = 200, 1e-10
	for range maxTurns {
		last := p
		p.ar = sums.slope([4]float64{0, 1, 0, -p.seasonal}, [4]float64{1, 0, -p.seasonal, 0}, p.ar)
		p.seasonal = sums.slope([4]float64{0, 0, 1, -p.ar}, [4]float64{1, -p.ar, 0, 0}, p.seasonal)
		if math.Abs(p.ar-last.ar)+math.Abs(p.seasonal-last.seasonal) < settled {
			break
		}
	}
	return p
}

// gram holds the sums of products of y[t], y[t-1], y[t-s] and y[t-s-1].
type gram [4][4]float64

func products(y []float64, mean float64, back *lag) *gram {
	var aa, ab, ac, ad, bb, bc, bd, cc, cd, dd float64
	b, d := y[back.reach]-mean, back.of(y, back.reach)-mean
	for t := back.reach + 1; t < len(y); t++ {
		a, c := y[t]-mean, back.of(y, t)-mean
		aa, ab, ac, ad = aa+a*a, ab+a*b, ac+a*c, ad+a*d
		bb, bc, bd = bb+b*b, bc+b*c, bd+b*d
		cc, cd, dd = cc+c*c, cd+c*d, dd+d*d
		b, d = a, c
	}
	return &gram{{aa, ab, ac, ad}, {ab, bb, bc, bd}, {ac, bc, cc, cd}, {ad, bd, cd, dd}}
}

// slope regresses one mix of the four series on another, or keeps the old slope if that has no spread.
func (g *gram) slope(regressor, response [4]float64, old float64) float64 {
	var across, spread float64
	for i, row := range g {
		for j, sum := range row {
			across += regressor[i] * sum * response[j]
			spread += regressor[i] * sum * regressor[j]
		}
	}
	if spread <= 1e-13*g[0][0] {
		return old
	}
	return min(max(across/spread, -stationary), stationary)
}

// forecast appends the next samples to y, which must be longer than the lag's reach.
func (p process) forecast(y []float64, back *lag, samples int) []float64 {
	seasonalPart := func(t int) float64 { return p.mean + p.seasonal*(back.of(y, t)-p.mean) }
	rest := y[len(y)-1] - seasonalPart(len(y)-1)
	for range samples {
		// Left to decay on, the rest would become subnormal, and slow.
		if rest *= p.ar; math.Abs(rest) < 1e-100 {
			rest = 0
		}
		y = append(y, seasonalPart(len(y))+rest)
	}
	return y
}
