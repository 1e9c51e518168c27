package bambu

import (
	"context"
	"errors"
	"io"
	"math"
	"strings"
	"testing"

	"github.com/tellwatt/tellwatt/device"
	"github.com/tellwatt/tellwatt/device/devicetest"
	"github.com/tellwatt/tellwatt/device/fake"
	"github.com/tellwatt/tellwatt/recording"
)

const running = `{"print":{"command":"push_status","gcode_state":"RUNNING","mc_percent":25,"layer_num":12,"nozzle_temper":219.8,
	"nozzle_target_temper":220.0,"cooling_fan_speed":"15","subtask_name":"part","gcode_file":"/data/Metadata/plate_1.gcode"}}`

func TestPartialReportsAreMerged(t *testing.T) {
	printer := new(status)
	for _, message := range []string{
		running,
		`{"print":{"command":"push_status","layer_num":13}}`,
		`{"print":{"command":"project_file","subtask_name":"another","result":"failed"}}`,
		`{"info":{"command":"get_version"}}`,
	} {
		if _, err := printer.update([]byte(message)); err != nil {
			t.Fatal(err)
		}
	}
	if got := printer.buildReading(); got.State != recording.Running || got.Layer != 13 || got.Percent != 25 || got.File != "part" || got.Nozzle != 219.8 || !math.IsNaN(got.Bed) {
		t.Errorf("got %+v", got)
	}
	if printer.File = "/data/Metadata/plate_2.gcode"; printer.buildReading().File != "part plate 2" {
		t.Errorf("the second plate is called %q", printer.buildReading().File)
	}
	_, err := printer.update([]byte(`{"print":{"command":"push_status","gcode_state":"PREPARE"}}`))
	if got := printer.buildReading(); err != nil || !got.Idle || got.File != "" || got.Layer != 0 {
		t.Errorf("got %+v and %v", got, err)
	}
}

func TestOnlyThePinnedPrinterGetsTheAccessCode(t *testing.T) {
	url := devicetest.Serve(t, "bambu", fake.NewMachine())
	unpinned, fingerprint, _ := strings.Cut(url, "&fingerprint=")
	for wrong, expected := range map[string]string{
		unpinned:                     "add the option fingerprint=" + fingerprint,
		unpinned + "&fingerprint=00": "not the one in the URL",
		strings.Replace(url, fakeSerial, "01P00B", 1): "serial number is",
	} {
		if readings, err := devicetest.Start(t, wrong).End(); len(readings) > 0 || !strings.Contains(err.Error(), expected) {
			t.Errorf("got %v and %v, expected %q", readings, err, expected)
		}
		if err := devicetest.Open(t, wrong).FetchJob(t.Context(), "part", io.Discard); err == nil || !strings.Contains(err.Error(), expected) {
			t.Errorf("fetching gave %v, expected %q", err, expected)
		}
	}
}

func TestFetchFindsTheJobByItsTaskName(t *testing.T) {
	machine := fake.NewMachine()
	machine.Job = fake.NewJob("part.gcode.3mf", []byte("PK"))
	printer := devicetest.Open(t, devicetest.Serve(t, "bambu", machine))
	if err := printer.FetchJob(t.Context(), "part", io.Discard); !errors.Is(err, device.ErrUnavailable) {
		t.Errorf("a job that is not known to be on the card gave %v", err)
	}
	ctx, reported := context.WithCancel(t.Context())
	_ = printer.Run(ctx, func(reading device.Reading) {
		if _, ok := reading.(device.Printer); ok {
			reported()
		}
	})
	for name, expected := range map[string]error{"part": nil, "other": device.ErrUnavailable, "part\r\nNOOP": device.ErrMalformedResponse} {
		var fetched strings.Builder
		if err := printer.FetchJob(t.Context(), name, &fetched); !errors.Is(err, expected) || expected == nil && fetched.String() != "PK" {
			t.Errorf("%q: got %q and %v", name, &fetched, err)
		}
	}
}

func TestRefusedPauseIsAnError(t *testing.T) {
	config, fingerprint, err := fake.SelfSigned(fakeSerial)
	if err != nil {
		t.Fatal(err)
	}
	hostPort, err := fake.NewMachine().MQTT(t.Context(), fake.Broker{User: user, TLS: config, Subscribed: func(_ context.Context, _ string, publish func([]byte)) {
		publish([]byte(`{"print":{"command":"pause","sequence_id":"2","result":"failed","reason":"mqtt message verify failed"}}`))
		publish([]byte(running))
	}})
	if err != nil {
		t.Fatal(err)
	}
	err = devicetest.Open(t, "bambu://"+fake.Password+"@"+hostPort+"/"+fakeSerial+"?fingerprint="+fingerprint).Pause(t.Context())
	if err == nil || !strings.Contains(err.Error(), "Developer Mode") {
		t.Errorf("got %v", err)
	}
}
