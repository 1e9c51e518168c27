package cycle

import (
	"fmt"
	"slices"

	"gonum.org/v1/gonum/floats"
)

// Region is a sphere within which offsets are accepted. Its values are in the model's unit: mm, or
// that of the joints.
type Region struct {
	// Center has one element for each axis. Without it, the region is the whole task.
	Center []float64 `json:"center,omitempty"`
	Radius float64   `json:"radius,omitzero"`
	// Tolerance is the accepted offset. If it is 0 the region is free: the target may be anywhere in it.
	Tolerance float64 `json:"tolerance,omitzero"`
}

func (r Region) isFree() bool { return r.Tolerance == 0 }

func (m *model) validateAdjustments() error {
	for _, r := range m.Regions {
		if !allNonNegative(r.Tolerance) || len(r.Center) == 0 && r.isFree() || len(r.Center) > 0 && (!vector(r.Center).isValid(m.Space.axisCount()) || !allPositive(r.Radius)) {
			return fmt.Errorf("invalid region: expected a positive tolerance, or a center with %d coordinates and a positive radius", m.Space.axisCount())
		}
	}
	if low, high := m.AllowedOverride[0], m.AllowedOverride[1]; !allNonNegative(low, high-low) {
		return fmt.Errorf("invalid override range %g to %g: expected 0 ≤ minimum ≤ maximum", low, high)
	}
	return nil
}

// applyRegions sets the allowances. A moved point also moves the straight lines to and from it, so
// an allowance extends along those, and falls to zero at their far ends.
func (p *program) applyRegions(regions []Region, s *space) {
	p.link()
	p.paceAllowance = 0
	for i := range p.Moves {
		m := &p.Moves[i]
		allowances := make([]float64, len(m.Knots))
		m.paceAllowance = 0
		for _, r := range regions {
			inside := mapSlice(m.Knots, func(knot vector) bool { return len(r.Center) == 0 || s.toDisplay(knot).distance(r.Center) <= r.Radius })
			allowance := ifElse(r.isFree(), 2*r.Radius, r.Tolerance) / s.displaySize(1)
			for knot := range inside {
				for direction := -1; direction <= 1 && inside[knot]; direction += 2 {
					end := knot
					if next := knot + direction; next >= 0 && next < len(inside) && !inside[next] {
						end = m.lineEnd(knot, direction, p.Scale.MatchRadius)
					}
					for j := knot; (end-j)*direction >= 0; j += direction {
						allowances[j] = max(allowances[j], allowance*(1-m.Knots[j].distance(m.Knots[knot])/(m.Knots[end].distance(m.Knots[knot])+p.Scale.MatchRadius)))
					}
				}
			}
			if slices.Contains(inside, true) {
				m.paceAllowance = max(m.paceAllowance, ifElse(r.isFree(), 2, min(2*allowance/(m.states[len(m.Knots)-1].arc+p.Scale.RestRadius), 1)))
			}
		}
		for j := range m.Sections {
			first := j * (len(m.Knots) - 1) / len(m.Sections)
			m.Sections[j].allowance = floats.Max(allowances[first:min((j+1)*(len(m.Knots)-1)/len(m.Sections)+2, len(m.Knots))])
		}
		p.paceAllowance = max(p.paceAllowance, m.paceAllowance)
	}
}

// lineEnd returns the last knot, from start on in a direction, up to which the path is straight.
func (m *move) lineEnd(start, direction int, tolerance float64) int {
	end := start
	for next := start + direction; next >= 0 && next < len(m.Knots); next += direction {
		if arc := (m.states[next].arc - m.states[start].arc) * float64(direction); arc > 1.01*m.Knots[next].distance(m.Knots[start])+tolerance/4 {
			break
		}
		end = next
	}
	return end
}
