package kinematics

import (
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func joint(kind, parent, child, xyz, more string) string {
	return fmt.Sprintf(`<joint name="to_%[3]s" type="%[1]s"><parent link="%[2]s"/><child link="%[3]s"/><origin xyz="%[4]s"/>%[5]s</joint>`,
		kind, parent, child, xyz, more)
}

func robot(joints ...string) string {
	return "\ufeff" + `<?xml version="1.0" encoding="ISO-8859-1"?><robot name="test">` + strings.Join(joints, "\r\n") + "</robot>"
}

func axis(xyz string) string { return `<axis xyz="` + xyz + `"/>` }

func read(t *testing.T, text string) *Arm {
	t.Helper()
	arm, err := ReadURDF(strings.NewReader(text), "")
	if err != nil {
		t.Fatal(err)
	}
	return arm
}

// irb140Joints is the IRB 140 as a URDF would give it, with a camera and a two-finger gripper.
func irb140Joints() []string {
	return []string{
		joint("revolute", "l1", "l2", "0.07 0 0.352", axis("0 1 0")),
		joint("revolute", "base", "l1", "0 0 0", axis("0 0 1")),
		joint("revolute", "l2", "l3", "0 0 0.36", axis("0 2 0")),
		joint("fixed", "l2", "camera", "0 0.1 0", ""),
		joint("continuous", "l3", "l4", "0 0 0", ""),
		joint("revolute", "l4", "l5", "0.38 0 0", axis("0 1 0")),
		joint("continuous", "l5", "l6", "0.06 0 0", axis("1 0 0")),
		strings.Replace(joint("fixed", "l6", "palm", "0.005 0 0", ""), "xyz=", `rpy="0 1.5707963267948966 0" xyz=`, 1),
		joint("prismatic", "palm", "left", "0 0 0.1", axis("0 1 0")),
		joint("prismatic", "palm", "right", "0 0 0.1", axis("0 -1 0")),
		`<transmission><joint name="to_l1"/></transmission>`,
	}
}

func TestURDFAgreesWithTheBuiltInTable(t *testing.T) {
	arm, table := read(t, robot(irb140Joints()...)), load(t, "abb-irb140")
	if len(arm.Joints) != 6 {
		t.Fatalf("the joints are %v", arm.Joints)
	}
	random, joints := rand.New(rand.NewPCG(1, 2)), make([]float64, 6)
	for range 200 {
		for i := range joints {
			joints[i] = 2 * random.NormFloat64()
		}
		expectPosition(t, arm, joints, table.Position(joints))
		if turn := length(arm.Pose(joints).turnTo(table.Pose(joints))); turn > 1e-9 {
			t.Fatalf("at %v the tools differ by %v rad", joints, turn)
		}
	}
}

func TestSlidingAndMimicJoints(t *testing.T) {
	arm := read(t, robot(
		joint("prismatic", "floor", "rail", "0 0 0", axis("0 -1 0")+`<limit lower="0" upper="2"/>`),
		joint("revolute", "rail", "upper", "0 0 0.5", axis("0 1 0")),
		joint("revolute", "upper", "level", "0 0 0.3", axis("0 1 0")+`<mimic joint="to_upper" multiplier="-1"/>`),
		joint("fixed", "level", "my_tool0", "0.1 0 0", ""),
		joint("revolute", "my_tool0", "spindle", "1 1 1", ""),
	))
	expected := [3]float64{400, -250, 500}
	expectPosition(t, arm, []float64{0.25, math.Pi / 2}, expected)
	joints := []float64{0, 0}
	if err := arm.InversePosition(joints, expected); err != nil {
		t.Fatal(err)
	}
	expectPosition(t, arm, joints, expected)
}

func TestLoadTakesAFileAndALink(t *testing.T) {
	path := filepath.Join(t.TempDir(), "arm #2.urdf")
	if err := os.WriteFile(path, []byte(robot(irb140Joints()...)), 0o600); err != nil {
		t.Fatal(err)
	}
	expectPosition(t, load(t, path+"#camera"), []float64{0, 0}, [3]float64{70, 100, 352})
	expectPosition(t, load(t, path), make([]float64, 6), [3]float64{515, 0, 712})
	for name, expected := range map[string]string{"ur5": "ur5e", path + "#hand": `"hand"`} {
		if _, err := Load(name); err == nil || !strings.Contains(err.Error(), expected) {
			t.Errorf("Load(%q) gave %v", name, err)
		}
	}
}

func TestBadURDFIsRefusedWithItsCause(t *testing.T) {
	turn := func(parent, child string) string { return joint("revolute", parent, child, "0 0 1", "") }
	for expected, text := range map[string]string{
		"no <robot>":        "",
		"line 2":            "<robot>\n<joint</robot>",
		"no moving joint":   robot(),
		"xacro expression":  robot(joint("revolute", "a", "b", "0 0 ${d1}", "")),
		"not a number":      robot(joint("revolute", "a", "b", "0 0 NaN", "")),
		"not three numbers": robot(joint("revolute", "a", "b", "0 0", "")),
		"no direction":      robot(joint("revolute", "a", "b", "0 0 0", axis("0 0 0"))),
		`"planar"`:          robot(joint("planar", "a", "b", "0 0 0", "")),
		"loop":              robot(turn("a", "b"), turn("b", "a")),
		"child of both":     robot(turn("a", "c"), turn("b", "c")),
		"FILE#LINK":         robot(turn("a", "left"), turn("a", "right")),
		"at most 16 MB":     strings.Repeat(" ", maxURDFBytes+1),
	} {
		if _, err := ReadURDF(strings.NewReader(text), ""); err == nil || !strings.Contains(err.Error(), expected) {
			t.Errorf("got %v, expected %q", err, expected)
		}
	}
}

func TestDamagedURDFGivesAnErrorOrAUsableArm(t *testing.T) {
	random, whole := rand.New(rand.NewPCG(3, 4)), robot(irb140Joints()...)
	for range 1000 {
		text := []byte(whole)
		for range 2 {
			text[random.IntN(len(text))] = "l123456 9e-"[random.IntN(11)]
		}
		if arm, err := ReadURDF(strings.NewReader(string(text)), ""); err == nil {
			if pose := arm.Pose(make([]float64, len(arm.Joints))); math.IsNaN(length(pose.Position)) {
				t.Fatalf("%s is at %v", text, pose)
			}
		}
	}
}
