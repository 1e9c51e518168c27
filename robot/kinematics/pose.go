package kinematics

import "math"

// Pose is a rigid placement: a rotation matrix, by rows, and a position in mm.
type Pose struct {
	Rotation [3][3]float64 `json:"rotation"`
	Position [3]float64    `json:"position"`
}

// At returns the pose at a position (mm), turned by roll, pitch and yaw (radians) about the fixed
// X, Y and Z axes, in that order.
func At(position [3]float64, roll, pitch, yaw float64) Pose {
	sr, cr := math.Sincos(roll)
	sp, cp := math.Sincos(pitch)
	sy, cy := math.Sincos(yaw)
	return Pose{Position: position, Rotation: [3][3]float64{
		{cy * cp, cy*sp*sr - sy*cr, cy*sp*cr + sy*sr},
		{sy * cp, sy*sp*sr + cy*cr, sy*sp*cr - cy*sr},
		{-sp, cp * sr, cp * cr},
	}}
}

func identity() Pose { return Pose{Rotation: [3][3]float64{{1, 0, 0}, {0, 1, 0}, {0, 0, 1}}} }

// Then returns the pose that next, given in p's frame, has in the frame that p is given in.
func (p Pose) Then(next Pose) Pose {
	var out Pose
	for i, row := range p.Rotation {
		for j := range 3 {
			out.Rotation[i][j] = row[0]*next.Rotation[0][j] + row[1]*next.Rotation[1][j] + row[2]*next.Rotation[2][j]
		}
		out.Position[i] = p.Position[i] + dot(row, next.Position)
	}
	return out
}

// axis returns the pose's own X, Y or Z axis.
func (p *Pose) axis(index int) [3]float64 {
	return [3]float64{p.Rotation[0][index], p.Rotation[1][index], p.Rotation[2][index]}
}

// inverseRotation returns the inverse of the pose's rotation.
func (p Pose) inverseRotation() Pose {
	return Pose{Rotation: [3][3]float64{p.axis(0), p.axis(1), p.axis(2)}}
}

// rigid reports whether the rotation is one, and the position is within reason.
func (p *Pose) rigid() bool {
	const tolerance = 1e-6
	x, y := p.axis(0), p.axis(1)
	return math.Abs(dot(x, x)-1) < tolerance && math.Abs(dot(y, y)-1) < tolerance && math.Abs(dot(x, y)) < tolerance &&
		length(minus(cross(x, y), p.axis(2))) < tolerance && length(p.Position) < maxMagnitude
}

// turnTo returns the rotation vector that turns p to the target's orientation.
func (p Pose) turnTo(target Pose) [3]float64 {
	r := target.Then(p.inverseRotation()).Rotation
	axis := [3]float64{r[2][1] - r[1][2], r[0][2] - r[2][0], r[1][0] - r[0][1]}
	angle := math.Atan2(length(axis), r[0][0]+r[1][1]+r[2][2]-1)
	if length(axis) < 1e-12 {
		// No turn, or a half turn, from which a step in any direction leads on.
		return [3]float64{angle, 0, 0}
	}
	return scaled(axis, angle/length(axis))
}

func dot(a, b [3]float64) float64 { return a[0]*b[0] + a[1]*b[1] + a[2]*b[2] }

func length(a [3]float64) float64 { return math.Sqrt(dot(a, a)) }

func minus(a, b [3]float64) [3]float64 { return [3]float64{a[0] - b[0], a[1] - b[1], a[2] - b[2]} }

func scaled(a [3]float64, by float64) [3]float64 { return [3]float64{a[0] * by, a[1] * by, a[2] * by} }

func cross(a, b [3]float64) [3]float64 {
	return [3]float64{a[1]*b[2] - a[2]*b[1], a[2]*b[0] - a[0]*b[2], a[0]*b[1] - a[1]*b[0]}
}
