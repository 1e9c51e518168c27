package rows

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"
	"testing"

	paho "github.com/eclipse/paho.mqtt.golang"
	"gonum.org/v1/gonum/floats"

	"github.com/tellwatt/tellwatt/device"
	"github.com/tellwatt/tellwatt/device/devicetest"
	"github.com/tellwatt/tellwatt/device/fake"
	"github.com/tellwatt/tellwatt/internal/testenv"
	"github.com/tellwatt/tellwatt/recording/fileio"
)

func TestInvalidRowOnStandardInputIsSkipped(t *testing.T) {
	input := newPipe(strings.NewReader("\ufefftracker log\r\ntime;j1 (deg);j2 (deg)\r\n1;90;0\r\n2;oops;0\r\n3;180;0\r\n4;0;x\r\n5;0;90\r\n"), fileio.Options{})
	var got []float64
	var errs []error
	for range 4 {
		errs = append(errs, input.Run(t.Context(), func(reading device.Reading) {
			got = append(append(got, reading.(device.Robot).Clock), reading.(device.Robot).Values...)
		}))
	}
	if !floats.EqualApprox(got, []float64{1, math.Pi / 2, 0, 3, math.Pi, 0, 5, 0, math.Pi / 2}, 1e-12) {
		t.Errorf("got %v", got)
	}
	if !errors.Is(errs[0], device.ErrMalformedResponse) || !strings.Contains(errs[0].Error(), "oops") || errs[2] != nil || !errors.Is(errs[3], device.ErrClosed) {
		t.Errorf("got %q", errs)
	}
}

func TestRowIsEmittedImmediatelyAndRunCancelsWithInputOpen(t *testing.T) {
	reader, writer := io.Pipe()
	defer writer.Close()
	go fmt.Fprint(writer, "x,y,z\n1,2,3\n")
	ctx, cancel := context.WithTimeout(t.Context(), devicetest.Timeout)
	defer cancel()
	err := newPipe(reader, fileio.Options{}).Run(ctx, func(reading device.Reading) {
		if row := reading.(device.Robot); row.Timed || row.Layout.NoClock || !slices.Equal(row.Values, []float64{1, 2, 3}) {
			t.Errorf("got %+v", row)
		}
		cancel()
	})
	if !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func publishing(t *testing.T, options string, messages ...string) *devicetest.Run {
	hostPort, err := fake.NewMachine().MQTT(t.Context(), fake.Broker{User: "me", Subscribed: func(_ context.Context, _ string, publish func([]byte)) {
		for _, message := range messages {
			publish([]byte(message))
		}
	}})
	if err != nil {
		t.Fatal(err)
	}
	return devicetest.Start(t, "mqtt-rows://me:"+fake.Password+"@"+hostPort+"/arm"+options)
}

func TestMessages(t *testing.T) {
	for options, messages := range map[string][]string{
		"?channel=amps": {
			`{"time":10,"joints":[1,2],"input":true,"frame":{"a":1}}`, `{"time":11,"state":"paused"}`, `{"amps":"7","joints":[3,4],"input":false,"time":12}`,
		},
		"?channel=amps&columns=time,j1,j2,input,amps,state": {"10,1,2,1,,\n11,,,,,paused\n", "12,3,4,0,7,"},
	} {
		run := publishing(t, options, messages...)
		for _, expected := range []string{"10 [1 2 1 NaN] ", "11 [] paused", "12 [3 4 0 7] "} {
			if row := devicetest.Next[device.Robot](run); fmt.Sprint(row.Clock, row.Values, row.State) != expected {
				t.Errorf("%s: got %+v, expected %s", options, row, expected)
			}
		}
	}
}

func TestMessageWithoutAPoseIsMalformed(t *testing.T) {
	for _, message := range []string{`{"power":5}`, `null`, `1,2,3`, `{"j1":1,"j3":2}`} {
		if readings, err := publishing(t, "", slices.Repeat([]string{message}, 200)...).End(); len(readings) > 0 || !errors.Is(err, device.ErrMalformedResponse) {
			t.Errorf("%s: got %v and %v", message, readings, err)
		}
	}
}

func TestMessageWithTwoAxesIsAPosition(t *testing.T) {
	row := devicetest.Next[device.Robot](publishing(t, "", `{"x":1,"y":2}`))
	if !slices.Equal(row.Values, []float64{1, 2, 0}) || row.Layout.AbsentAxes != [3]bool{false, false, true} {
		t.Errorf("got %+v, expected x 1, y 2 and an absent z", row)
	}
}

func TestAxisThatTheFirstMessageLackedIsMalformed(t *testing.T) {
	for key, messages := range map[string][]string{
		`"z"`:  {`{"x":1,"y":2}`, `{"x":1,"y":2,"battery":3}`, `{"x":1,"y":2,"z":3}`},
		`"q3"`: {`{"q1":1,"q2":2}`, `{"q1":1,"q2":2,"battery":3}`, `{"q1":1,"q2":2,"q3":3}`},
	} {
		if _, err := publishing(t, "", messages...).End(); !errors.Is(err, device.ErrMalformedResponse) || !strings.Contains(err.Error(), key) {
			t.Errorf("got %v, expected an error that names %s", err, key)
		}
	}
}

func TestRealBrokerLosesNoRowAndItsRetainedOneIsIgnored(t *testing.T) {
	host := testenv.Broker(t, "me", fake.Password)
	tracker := paho.NewClient(paho.NewClientOptions().AddBroker(host).SetUsername("me").SetPassword(fake.Password))
	tracker.Connect().Wait()
	defer tracker.Disconnect(0)
	tracker.Publish("cell/arm", 1, true, `{"j1":-1}`).Wait()
	run := devicetest.Start(t, "mqtt-rows://me:"+fake.Password+"@"+host+"/cell/arm")
	testenv.WaitUntil(t, "rows flow", func() bool {
		tracker.Publish("cell/arm", 1, false, `{"j1":0}`).Wait()
		return run.Pending() > 0
	})
	const count = 500
	for i := range count {
		tracker.Publish("cell/arm", 0, false, fmt.Sprintf(`{"j1":%d}`, i+1)).Wait()
	}
	for expected := 1.0; expected <= count; expected++ {
		if row := devicetest.WaitForReading(run, func(row device.Robot) bool { return row.Values[0] != 0 }); row.Values[0] != expected {
			t.Fatalf("got %v, expected %v", row.Values, expected)
		}
	}
}
