package kinematics

import (
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"strings"
)

const degree = math.Pi / 180

// family holds what a maker's arms share of their standard Denavit-Hartenberg tables, in degrees.
// Each link is Rz(sign·q + offset)·Tz(d)·Tx(a)·Rx(alpha).
type family struct {
	alpha, sign, offset, min, max [6]float64
}

type builtIn struct {
	name   string
	family *family
	d, a   [6]float64
}

// The figures are the makers' published ones, or those of the ROS-Industrial descriptions.
var (
	universal = family{
		alpha: [6]float64{90, 0, 0, 90, -90, 0}, sign: [6]float64{1, 1, 1, 1, 1, 1},
		min: [6]float64{-360, -360, -360, -360, -360, -360}, max: [6]float64{360, 360, 360, 360, 360, 360},
	}
	irb140 = family{
		alpha: [6]float64{-90, 0, -90, 90, -90, 0}, sign: [6]float64{1, 1, 1, 1, 1, 1}, offset: [6]float64{0, -90, 0, 0, 0, 180},
		min: [6]float64{-180, -90, -230, -200, -115, -400}, max: [6]float64{180, 110, 50, 200, 115, 400},
	}
	mh5 = family{
		alpha: [6]float64{-90, 0, -90, 90, -90, 0}, sign: [6]float64{1, 1, -1, -1, -1, -1}, offset: [6]float64{0, -90, 0, 0, 0, 180},
		min: [6]float64{-170, -65, -136, -190, -125, -360}, max: [6]float64{170, 150, 255, 190, 125, 360},
	}
	kr6 = family{
		alpha: [6]float64{-90, 0, -90, 90, -90, 0}, sign: [6]float64{-1, 1, 1, -1, 1, -1}, offset: [6]float64{0, 0, -90, 0, 0, 180},
		min: [6]float64{-170, -190, -120, -185, -120, -350}, max: [6]float64{170, 45, 156, 185, 120, 350},
	}

	builtIns = []builtIn{
		{"abb-irb140", &irb140, [6]float64{352, 0, 0, 380, 0, 65}, [6]float64{70, 360}},
		{"kuka-kr6-r900-2", &kr6, [6]float64{400, 0, 0, 420, 0, 90}, [6]float64{25, 455, 25}},
		{"kuka-kr6-r900-sixx", &kr6, [6]float64{400, 0, 0, 420, 0, 80}, [6]float64{25, 455, 35}},
		{"motoman-mh5", &mh5, [6]float64{330, 0, 0, 305, 0, 86.5}, [6]float64{88, 310, 39.9}},
		{"ur3e", &universal, [6]float64{151.85, 0, 0, 131.05, 85.35, 92.1}, [6]float64{0, -243.55, -213.2}},
		{"ur5e", &universal, [6]float64{162.5, 0, 0, 133.3, 99.7, 99.6}, [6]float64{0, -425, -392.2}},
		{"ur10e", &universal, [6]float64{180.7, 0, 0, 174.15, 119.85, 116.55}, [6]float64{0, -612.7, -571.55}},
	}
)

// Names lists the built-in arms.
func Names() []string {
	names := make([]string, len(builtIns))
	for i, known := range builtIns {
		names[i] = known.name
	}
	return names
}

// Load returns a built-in arm, or reads one from a URDF file. "FILE#LINK" names the link that
// holds the tool, where ReadURDF's own choice is not the one wanted.
func Load(nameOrURDF string) (*Arm, error) {
	for _, known := range builtIns {
		if strings.EqualFold(known.name, nameOrURDF) {
			return known.arm(), nil
		}
	}
	path, tool := nameOrURDF, ""
	file, err := os.Open(path)
	if at := strings.LastIndexByte(path, '#'); err != nil && at >= 0 {
		path, tool = path[:at], path[at+1:]
		file, err = os.Open(path)
	}
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%q is neither a URDF file nor a built-in arm (%s)", path, strings.Join(Names(), ", "))
	}
	if err != nil {
		return nil, err
	}
	defer file.Close()
	arm, err := ReadURDF(file, tool)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return arm, nil
}

func (b builtIn) arm() *Arm {
	arm := &Arm{Name: b.name, Tool: identity()}
	for i := range b.d {
		arm.Joints = append(arm.Joints, Joint{fmt.Sprintf("j%d", i+1), b.family.min[i] * degree, b.family.max[i] * degree})
		origin := arm.Tool.Then(At([3]float64{}, 0, 0, b.family.offset[i]*degree))
		arm.Links = append(arm.Links, Link{Origin: origin, Joint: i, Gain: b.family.sign[i]})
		arm.Tool = At([3]float64{b.a[i], 0, b.d[i]}, b.family.alpha[i]*degree, 0, 0)
	}
	return arm
}
