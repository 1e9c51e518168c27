package moonraker

import (
	"errors"
	"fmt"
	"math"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/coder/websocket"

	"github.com/tellwatt/tellwatt/device"
	"github.com/tellwatt/tellwatt/device/devicetest"
	"github.com/tellwatt/tellwatt/device/fake"
	"github.com/tellwatt/tellwatt/recording"
)

// A printer with no heated bed: Klipper gives null for the fields of an object that it lacks.
const subscribed = `{"jsonrpc":"2.0","id":1,"result":{"eventtime":5021.4,"status":{"webhooks":{"state":"ready"},
	"print_stats":{"state":"printing","filename":"a/part.gcode"},"virtual_sdcard":{"file_position":200,"file_size":900},
	"extruder":{"temperature":209.8,"target":210},"heater_bed":{"temperature":null,"target":null}}}}`

func update(changes string) string {
	return `{"jsonrpc":"2.0","method":"notify_status_update","params":[` + changes + `,5021.65]}`
}

// replay responds to the subscription with the messages, and returns what the driver makes of them.
func replay(t *testing.T, messages ...string) (readings []device.Printer, err error) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		conn, err := websocket.Accept(w, r, nil)
		if err != nil {
			return
		}
		if _, request, _ := conn.Read(t.Context()); !strings.Contains(string(request), `"printer.objects.subscribe"`) {
			t.Errorf("the first request is %s", request)
		}
		for _, message := range messages {
			_ = conn.Write(t.Context(), websocket.MessageText, []byte(message)) // The driver may have given up.
		}
		conn.Close(websocket.StatusGoingAway, "")
	}))
	defer server.Close()
	all, err := devicetest.Start(t, "moonraker://"+server.Listener.Addr().String()).End()
	for _, reading := range all {
		readings = append(readings, reading.(device.Printer))
	}
	return readings, err
}

func TestPartialUpdatesAreMerged(t *testing.T) {
	readings, _ := replay(t, subscribed, `{"jsonrpc":"2.0","method":"notify_proc_stat_update","params":[{"cpu_temp":40}]}`,
		update(`{"virtual_sdcard":{"file_position":310}}`), update(`{"print_stats":{"state":"paused"}}`),
		update(`{"print_stats":{"state":"cancelled"}}`), update(`{"print_stats":{"state":"complete"}}`), update(`{"print_stats":{"state":"standby"}}`))
	if len(readings) != 6 {
		t.Fatalf("got %+v", readings)
	}
	if got := readings[1]; got.Offset != 310 || got.Size != 900 || got.File != "a/part.gcode" || got.Nozzle != 209.8 || !math.IsNaN(got.Bed) {
		t.Errorf("got %+v", got)
	}
	for i, expected := range []recording.State{recording.Running, recording.Running, recording.Paused, recording.Stopped, recording.Finished, recording.Unannounced} {
		if got := readings[i]; got.State != expected || got.Idle != (expected == recording.Unannounced) {
			t.Errorf("reading %d is %+v", i, got)
		}
	}
}

func TestRunEndsWhenKlipperDisconnects(t *testing.T) {
	for message, expected := range map[string]error{
		`{"jsonrpc":"2.0","method":"notify_klippy_disconnected"}`:                             device.ErrUnavailable,
		`{"jsonrpc":"2.0","error":{"code":503,"message":"Klippy Host not connected"},"id":1}`: device.ErrUnavailable,
		update(`{"webhooks":{"state":"startup"}}`):                                            device.ErrUnavailable,
		update(`{"print_stats":{"filename":"` + strings.Repeat("x", 5<<20) + `"}}`):           websocket.ErrMessageTooBig,
	} {
		readings, err := replay(t, subscribed, message, update(`{"virtual_sdcard":{"file_position":310}}`))
		if !errors.Is(err, expected) || len(readings) != 1 {
			t.Errorf("%.80s: got %+v, %v", message, readings, err)
		}
	}
}

func TestShutdownIsAFaultAndKeepsTheConnection(t *testing.T) {
	readings, _ := replay(t, subscribed,
		update(`{"webhooks":{"state":"shutdown","state_message":"Heater extruder not heating at expected rate\nSee the docs"}}`),
		update(`{"print_stats":{"state":"paused"}}`))
	if len(readings) != 3 {
		t.Fatalf("got %+v", readings)
	}
	for _, got := range readings[1:] {
		if got.State != recording.Stopped || !strings.HasSuffix(got.Fault, "expected rate") || !math.IsNaN(got.NozzleTarget) {
			t.Errorf("got %+v", got)
		}
	}
}

func TestMalformedClaimsAreDropped(t *testing.T) {
	readings, _ := replay(t, subscribed, update(`{"extruder":{"temperature":"hot","power":7},"heater_bed":{"power":0.25},
		"exclude_object":{"excluded_objects":3},"gcode_move":{"homing_origin":"x"},"virtual_sdcard":{"file_position":310}}`),
		update(`{"extruder":{"temperature":210.1,"power":0.5}}`))
	if len(readings) != 3 {
		t.Fatalf("got %+v", readings)
	}
	if got := readings[1]; !math.IsNaN(got.Nozzle) || !math.IsNaN(got.Claims.NozzleDuty) || got.Claims.BedDuty != 0.25 || got.Offset != 310 || len(got.Dropped) != 2 {
		t.Errorf("got %+v with %+v", got, got.Claims)
	}
	if got := readings[2]; got.Nozzle != 210.1 || got.Claims.NozzleDuty != 0.5 || got.Dropped != nil {
		t.Errorf("got %+v with %+v", got, got.Claims)
	}
}

func TestOversizedAndNonFiniteClaimsAreDropped(t *testing.T) {
	long := strings.Repeat("x", 20_000)
	readings, _ := replay(t, subscribed, update(`{"print_stats":{"filename":"`+long+`"},"exclude_object":{"excluded_objects":["`+long+`"]},"extruder":{"temperature":NaN}}`))
	if got := readings[len(readings)-1]; got.File != "" || got.Claims != nil || len(got.Dropped) != 2 || !math.IsNaN(got.Nozzle) || got.State != recording.Running {
		t.Errorf("got %.200v", got)
	}
}

func TestReportsTheActiveExtruder(t *testing.T) {
	readings, _ := replay(t, subscribed, update(`{"extruder1":{"temperature":239.5,"target":240}}`), update(`{"toolhead":{"extruder":"extruder1"}}`))
	if len(readings) != 3 || readings[1].NozzleTarget != 210 || readings[2].NozzleTarget != 240 || readings[2].Nozzle != 239.5 {
		t.Errorf("got %+v", readings)
	}
}

func TestPauseBehindAMacroIsPendingAndSentOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var pauseCount atomic.Int32
		macroEnd := time.Now().Add(211 * time.Second)
		server := httptest.NewTestServer(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			state := "paused"
			if r.Method == http.MethodPost {
				pauseCount.Add(1)
				time.Sleep(time.Until(macroEnd))
			} else if time.Now().Before(macroEnd) {
				state = "printing"
			}
			fmt.Fprintf(w, `{"result":{"status":{"webhooks":{"state":"ready"},"print_stats":{"state":%q}}}}`, state)
		}))
		ctx := device.WithDialer(t.Context(), server.Client().Transport.(*http.Transport).DialContext)
		printer := devicetest.Open(t, "moonraker://127.0.0.1")
		for range 2 {
			if err := printer.Pause(ctx); !errors.Is(err, device.ErrPausePending) {
				t.Errorf("got %v, expected ErrPausePending", err)
			}
		}
		time.Sleep(time.Until(macroEnd))
		if err := printer.Pause(ctx); err != nil || pauseCount.Load() != 1 {
			t.Errorf("got %v after %d pause requests", err, pauseCount.Load())
		}
	})
}

func TestIdlePrinterIsQueriedButNotPaused(t *testing.T) {
	machine := fake.NewMachine()
	url := devicetest.Serve(t, "moonraker", machine)
	run := devicetest.Start(t, url)
	for range 2 {
		if got := devicetest.Next[device.Printer](run); !got.Idle {
			t.Errorf("got %+v", got)
		}
	}
	if err := devicetest.Open(t, url).Pause(t.Context()); !errors.Is(err, device.ErrNotPrinting) || machine.Pauses() > 0 {
		t.Errorf("got %v", err)
	}
}
