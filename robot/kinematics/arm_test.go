package kinematics

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"
)

func load(t testing.TB, name string) *Arm {
	t.Helper()
	arm, err := Load(name)
	if err != nil {
		t.Fatal(err)
	}
	return arm
}

func expectPosition(t *testing.T, arm *Arm, joints []float64, expected [3]float64) {
	t.Helper()
	for _, got := range [][3]float64{arm.Position(joints), arm.Pose(joints).Position} {
		if !(length(minus(got, expected)) < 0.002) {
			t.Errorf("%s at %v is at %v, expected %v", arm.Name, joints, got, expected)
		}
	}
}

func corrupted() []float64 {
	return []float64{10 * degree, -20 * degree, 30 * degree, -40 * degree, 50 * degree, -60 * degree}
}

func TestBuiltInArmsReachThePosesOfTheirURDFs(t *testing.T) {
	expected := map[string][2][3]float64{
		"ur3e":               {{-456.75, -223.15, 66.5}, {-501.319, -281.582, 159.488}},
		"ur5e":               {{-817.2, -232.9, 62.8}, {-853.576, -350.874, 191.560}},
		"ur10e":              {{-1184.25, -290.7, 60.85}, {-1213.229, -466.834, 231.855}},
		"abb-irb140":         {{515, 0, 712}, {355.778, 30.233, 579.484}},
		"motoman-mh5":        {{479.5, 0, 679.9}, {149.518, -16.886, 955.817}},
		"kuka-kr6-r900-sixx": {{980, 0, 435}, {907.690, -120.050, 461.993}},
		"kuka-kr6-r900-2":    {{990, 0, 425}, {912.066, -115.822, 445.250}},
	}
	for _, name := range Names() {
		arm := load(t, name)
		expectPosition(t, arm, make([]float64, 6), expected[name][0])
		expectPosition(t, arm, corrupted(), expected[name][1])
	}
}

func TestInverseUndoesForward(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, name := range Names() {
		arm := load(t, name)
		for range 100 {
			truth, near := make([]float64, 6), make([]float64, 6)
			for i, joint := range arm.Joints {
				truth[i] = joint.Min + (0.05+0.9*random.Float64())*(joint.Max-joint.Min)
				near[i] = truth[i] + 0.02*random.NormFloat64()
			}
			target := arm.Pose(truth)
			for _, joints := range [][]float64{near, make([]float64, 6)} {
				if err := arm.Inverse(joints, target); err != nil {
					t.Fatalf("%s to %v: %v", name, truth, err)
				}
				expectPosition(t, arm, joints, target.Position)
				if turn := length(arm.Pose(joints).turnTo(target)); turn > 1e-8 {
					t.Fatalf("%s to %v is turned by %v", name, truth, turn)
				}
			}
			joints := corrupted()
			if err := arm.InversePosition(joints, target.Position); err != nil {
				t.Fatalf("%s to the position of %v: %v", name, truth, err)
			}
			expectPosition(t, arm, joints, target.Position)
		}
	}
}

func TestInverseStaysOnItsBranch(t *testing.T) {
	arm, joints := load(t, "abb-irb140"), []float64{0.3, -0.2, 0.4, -0.5, 1, -0.9}
	if err := arm.Inverse(joints, arm.Pose(corrupted())); err != nil {
		t.Fatal(err)
	}
	if !slices.EqualFunc(joints, corrupted(), func(a, b float64) bool { return math.Abs(a-b) < 1e-8 }) {
		t.Errorf("got %v, expected %v", joints, corrupted())
	}
}

func TestUnreachableTargetLeavesJointsAlone(t *testing.T) {
	for _, x := range []float64{5000, math.NaN(), math.Inf(1)} {
		joints := corrupted()
		err := load(t, "ur5e").InversePosition(joints, [3]float64{x, 0, 0})
		if !errors.Is(err, ErrUnreachable) || !slices.Equal(joints, corrupted()) {
			t.Errorf("x = %v: got %v, %v", x, joints, err)
		}
	}
}

func TestArmSurvivesJSONAndDamageIsRefused(t *testing.T) {
	arm := load(t, "motoman-mh5")
	stored, err := json.Marshal(arm)
	var read Arm
	if err := errors.Join(err, json.Unmarshal(stored, &read), read.Validate()); err != nil || !reflect.DeepEqual(&read, arm) {
		t.Fatalf("read %+v, %v", read, err)
	}
	for name, damage := range map[string]func(*Arm){
		"empty":    func(a *Arm) { *a = Arm{} },
		"joint":    func(a *Arm) { a.Links[2].Joint = 6 },
		"gain":     func(a *Arm) { a.Links[2].Gain = 1e300 },
		"rotation": func(a *Arm) { a.Links[2].Origin.Rotation[0][0] = 3 },
		"limits":   func(a *Arm) { a.Joints[0].Min = 9 },
		"tool":     func(a *Arm) { a.Tool.Position[0] = 1e300 },
	} {
		arm := load(t, "ur5e")
		if damage(arm); arm.Validate() == nil {
			t.Errorf("a damaged %s was taken", name)
		}
	}
}

func TestKinematicsDoNotAllocate(t *testing.T) {
	arm, joints := load(t, "ur5e"), corrupted()
	allocations := testing.AllocsPerRun(10, func() {
		target := arm.Pose(joints)
		target.Position[0] = arm.Position(joints)[0] + 1
		if err := arm.Inverse(joints, target); err != nil {
			t.Fatal(err)
		}
	})
	if allocations > 0 {
		t.Errorf("%v allocations", allocations)
	}
}

func BenchmarkPosition(b *testing.B) {
	arm, joints := load(b, "abb-irb140"), corrupted()
	for b.Loop() {
		arm.Position(joints)
	}
}

func BenchmarkPose(b *testing.B) {
	arm, joints := load(b, "abb-irb140"), corrupted()
	for b.Loop() {
		arm.Pose(joints)
	}
}

func BenchmarkInverse(b *testing.B) {
	arm := load(b, "abb-irb140")
	target := arm.Pose(corrupted())
	target.Position[0] += 20
	for b.Loop() {
		if err := arm.Inverse(corrupted(), target); err != nil {
			b.Fatal(err)
		}
	}
}

func Example() {
	arm, err := Load("abb-irb140")
	if err != nil {
		panic(err)
	}
	joints := []float64{0, 0, 0, 0, math.Pi / 2, 0}
	target := arm.Pose(joints)
	target.Position[1] += 100
	if err := arm.Inverse(joints, target); err != nil {
		panic(err)
	}
	fmt.Printf("%.1f mm, with j1 at %.3f rad\n", arm.Position(joints), joints[0])
	// Output: [450.0 100.0 647.0] mm, with j1 at 0.219 rad
}
