package rws

import (
	"context"
	"errors"
	"math"
	"strings"
	"testing"

	"gonum.org/v1/gonum/floats"

	"github.com/tellwatt/tellwatt/device"
	"github.com/tellwatt/tellwatt/device/devicetest"
	"github.com/tellwatt/tellwatt/device/fake"
	"github.com/tellwatt/tellwatt/internal/testenv"
	"github.com/tellwatt/tellwatt/recording"
)

// The fake has 70 sessions, as an IRC5 does.
func TestSessionsAreNotLeaked(t *testing.T) {
	testenv.SkipUnlessLong(t)
	for _, name := range []string{"rws", "rws-omnicore"} {
		machine := fake.NewMachine()
		machine.Layout = recording.Layout{Joints: 6}
		url := devicetest.Serve(t, name, machine) + "&every=1ms"
		for range 80 {
			ctx, cancel := context.WithCancel(t.Context())
			if err := devicetest.Open(t, url).Run(ctx, func(device.Reading) { cancel() }); !errors.Is(err, context.Canceled) {
				t.Fatalf("%s: %v", name, err)
			}
		}
		run := devicetest.Start(t, url)
		for range 80 {
			devicetest.Next[device.Robot](run)
		}
		run.Stop()
	}
}

func TestReadsDegreesFromStrings(t *testing.T) {
	const joints = `{"_embedded":{"_state":[{"_type":"ms-jointtarget","_links":{},"rax_1":"180","rax_2":"-90","rax_3":"0","rax_4":"0","rax_5":"0","rax_6":"45","eax_a":"9E+09"}]}}`
	for _, bad := range []string{
		`{"_embedded":{"_state":[]}}`, strings.Replace(joints, `"180"`, `"9E+09"`, 1), strings.Replace(joints, `"180"`, `""`, 1), strings.Replace(joints, `"180"`, `null`, 1),
	} {
		readings, err := devicetest.Start(t, "rws://"+devicetest.ServeScript(t, map[string][]string{
			"/rw/panel/opmode":                             {`{"_embedded":{"_state":[{"opmode":"MANR"}]}}`},
			"/rw/panel/speedratio":                         {`{"_embedded":{"_state":[{"speedratio":"75"}]}}`},
			"/rw/motionsystem/mechunits/ROB_L/jointtarget": {joints, bad},
			"/rw/iosystem/signals/Local/DRV_1/di1":         {`{"_embedded":{"_state":[{"lvalue":"1"}]}}`},
		})+"?mechunit=ROB_L&input=Local/DRV_1/di1&every=1ms").End()
		if len(readings) != 1 || !errors.Is(err, device.ErrMalformedResponse) {
			t.Fatalf("%s: got %v and %v", bad, readings, err)
		}
		row := readings[0].(device.Robot)
		if row.State != recording.Manual || !floats.EqualApprox(row.Values, []float64{math.Pi, -math.Pi / 2, 0, 0, 0, math.Pi / 4, 1, 75}, 1e-12) {
			t.Errorf("got %+v", row)
		}
	}
}

func TestRefusedStopNamesTheMissingAccess(t *testing.T) {
	for stopResponses, expected := range map[string]string{"403 204": "", "403 403": "Remote Start and Stop in Auto"} {
		err := devicetest.Open(t, "rws://"+devicetest.ServeScript(t, map[string][]string{
			"/rw/rapid/execution":      {`{"state":[{"ctrlexecstate":"running"}]}`, `{"state":[{"ctrlexecstate":"stopped"}]}`},
			"/rw/rapid/execution/stop": strings.Fields(stopResponses),
		})+"?version=2&tls=false").Pause(t.Context())
		if (err == nil) != (expected == "") || err != nil && !strings.Contains(err.Error(), expected) {
			t.Errorf("%s: got %v", stopResponses, err)
		}
	}
}
