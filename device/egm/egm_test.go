package egm

import (
	"errors"
	"math"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/floats"

	"github.com/tellwatt/tellwatt/device"
	"github.com/tellwatt/tellwatt/device/fake"
	"github.com/tellwatt/tellwatt/recording"
)

// These bytes follow egm.proto, apart from the package's own encoder.
const (
	header  = "\x0a\x07\x08\x07\x10\xe8\x07\x18\x02" // Number 7, at 1000 ms.
	ninety  = "\x00\x00\x00\x00\x00\x80\x56\x40"
	stopped = "\x42\x02\x08\x01"
)

var (
	sixJoints = "\x36" + strings.Repeat("\x09"+ninety, 6)
	measured  = "\x12\x38\x0a" + sixJoints
	planned   = "\x1a\x38\x0a" + sixJoints
	packed    = "\x12\x34\x0a\x32\x0a\x30" + strings.Repeat(ninety, 6)
)

func TestDecodesDegreesPackedOrNot(t *testing.T) {
	for _, feedback := range []string{measured, packed} {
		row, err := new(decoder).decode([]byte(header + feedback + stopped))
		if err != nil || !row.Timed || row.Clock != 1 || row.State != recording.Stopped || row.Layout.Position ||
			!floats.EqualApprox(row.Values, slices.Repeat([]float64{math.Pi / 2}, 6), 1e-12) {
			t.Errorf("got %+v and %v", row, err)
		}
	}
}

func TestRejectsMessageWithoutMeasuredPose(t *testing.T) {
	for name, datagram := range map[string]string{
		"nothing": "", "only a plan": header + planned, "cut off": (header + measured)[:40], "a number for a message": header + "\x10\x01",
		"two coordinates": header + "\x12\x16\x12\x14\x0a\x12\x09" + ninety + "\x11" + ninety,
	} {
		if row, err := new(decoder).decode([]byte(datagram)); !errors.Is(err, device.ErrMalformedResponse) {
			t.Errorf("%s: got %+v and %v", name, row, err)
		}
	}
}

func FuzzDecode(f *testing.F) {
	f.Add([]byte(header + packed + stopped))
	f.Add(encodeRobot(1, fake.Snapshot{Time: 1.8e9}, fake.Arm{}))
	f.Fuzz(func(t *testing.T, datagram []byte) {
		row, err := new(decoder).decode(datagram)
		if err == nil && (len(row.Values) != row.Layout.Width() || len(row.Values) == 0 || floats.HasNaN(row.Values)) {
			t.Errorf("got %+v", row)
		}
	})
}
