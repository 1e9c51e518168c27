package timing

import "github.com/tellwatt/tellwatt/gcode"

// searchParameter is a group of limits that the fit scales together, within the range that printers
// have. Raising one never makes a print slower.
type searchParameter struct {
	// modest is the lowest value assumed of a printer whose prints do not show this limit.
	low, modest, high float64
	// cornering, if set, is the only rule under which the parameter matters.
	cornering gcode.Cornering
	fields    func(*gcode.Limits) []*float64
}

// parameters starts with those that decide most of a print's time.
var parameters = []searchParameter{
	{200, 500, 5e4, "", func(l *gcode.Limits) []*float64 { return []*float64{&l.Accel, &l.TravelAccel, &l.RetractAccel} }},
	{0.005, 0.01, 0.3, gcode.JunctionDeviation, func(l *gcode.Limits) []*float64 { return []*float64{&l.Deviation} }},
	{2, 5, 30, gcode.ClassicJerk, func(l *gcode.Limits) []*float64 { return []*float64{&l.Jerk[0], &l.Jerk[1]} }},
	{1, 4, 25, gcode.SquareCorner, func(l *gcode.Limits) []*float64 { return []*float64{&l.SquareCornerSpeed} }},
	{200, 500, 5e4, "", func(l *gcode.Limits) []*float64 { return []*float64{&l.TravelAccel} }},
	{200, 500, 2e4, "", func(l *gcode.Limits) []*float64 { return []*float64{&l.RetractAccel} }},
	{0.5, 1, 30, "", func(l *gcode.Limits) []*float64 { return []*float64{&l.Jerk[3]} }},
	{200, 250, 2e4, "", func(l *gcode.Limits) []*float64 { return []*float64{&l.AxisAccel[3]} }},
	{10, 20, 300, "", func(l *gcode.Limits) []*float64 { return []*float64{&l.AxisSpeed[3]} }},
	{20, 50, 1e4, "", func(l *gcode.Limits) []*float64 { return []*float64{&l.AxisAccel[2]} }},
	{2, 4, 300, "", func(l *gcode.Limits) []*float64 { return []*float64{&l.AxisSpeed[2]} }},
	{200, 500, 1e5, "", func(l *gcode.Limits) []*float64 { return []*float64{&l.AxisAccel[0], &l.AxisAccel[1]} }},
	{30, 150, 2000, "", func(l *gcode.Limits) []*float64 { return []*float64{&l.AxisSpeed[0], &l.AxisSpeed[1], &l.Speed} }},
}

func (p searchParameter) scale(limits gcode.Limits, factor float64) gcode.Limits {
	if p.cornering == "" || p.cornering == limits.Cornering {
		for _, field := range p.fields(&limits) {
			*field = min(max(*field*factor, p.low), p.high)
		}
	}
	return limits
}

// lowerBound scales the parameter down by factor, but not below its modest value.
func (p searchParameter) lowerBound(limits gcode.Limits, factor float64) gcode.Limits {
	for _, field := range p.fields(&limits) {
		*field = max(*field*factor, min(*field, p.modest))
	}
	return limits
}

// getWidestBounds returns the slowest and the fastest limits of a printer of which nothing is known.
func getWidestBounds(limits gcode.Limits) [2]gcode.Limits {
	// A job's M205 would narrow the bounds to its own jerk, which a firmware with junction deviation ignores.
	if limits.Cornering == gcode.ClassicJerk {
		limits.Cornering = gcode.JunctionDeviation
	}
	bounds := [2]gcode.Limits{limits, limits}
	for _, parameter := range parameters {
		bounds = [2]gcode.Limits{parameter.lowerBound(bounds[0], 0), parameter.scale(bounds[1], 1e6)}
	}
	return bounds
}
