package moonraker

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"sync"

	"github.com/coder/websocket"

	"github.com/tellwatt/tellwatt/device/fake"
	"github.com/tellwatt/tellwatt/gcode"
	"github.com/tellwatt/tellwatt/recording"
)

func init() { fake.Register(fake.Device{Name: "moonraker", Serve: serveFake, Password: true}) }

// fakeHost is Moonraker with a ready Klipper. It sends the changes in every sample at once.
type fakeHost struct{ *fake.Machine }

func serveFake(ctx context.Context, machine *fake.Machine) (string, error) {
	host, routes := fakeHost{machine}, http.NewServeMux()
	routes.HandleFunc("GET /printer/objects/query", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, `{"result":{"status":%s}}`, encodeChanges(nil, host.fields(machine.Now())))
	})
	routes.HandleFunc("POST /printer/print/pause", func(w http.ResponseWriter, _ *http.Request) {
		machine.Pause()
		fmt.Fprint(w, `{"result":"ok"}`)
	})
	routes.Handle("POST /server/files/upload", machine.UploadForm("print_started"))
	routes.Handle("GET /server/files/gcodes/{file...}", machine.JobFile())
	open := http.NewServeMux()
	open.HandleFunc("GET /websocket", host.serveSocket)
	open.Handle("/", machine.APIKey(http.StatusUnauthorized, routes))
	hostPort, err := machine.HTTP(ctx, nil, open)
	return "moonraker://" + fake.Password + "@" + hostPort, err
}

// serveSocket, like Moonraker, accepts anyone and refuses the requests without the key.
func (h fakeHost) serveSocket(w http.ResponseWriter, r *http.Request) {
	conn, err := websocket.Accept(w, r, nil)
	if err != nil {
		return
	}
	defer conn.CloseNow() //nolint:errcheck // The client has gone.
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	socket := &fakeSocket{fakeHost: h, conn: conn}
	for {
		_, text, err := conn.Read(ctx)
		switch {
		case err != nil:
			return
		case r.Header.Get("X-Api-Key") != h.Password():
			socket.send(ctx, `{"jsonrpc":"2.0","error":{"code":-32602,"message":"Unauthorized"},"id":1}`)
		default:
			socket.respond(ctx, strings.Contains(string(text), "printer.objects.subscribe"))
		}
	}
}

type fakeSocket struct {
	fakeHost
	conn     *websocket.Conn
	mu       sync.Mutex
	lastSent []fakeField
}

func (s *fakeSocket) send(ctx context.Context, text string) {
	_ = s.conn.Write(ctx, websocket.MessageText, s.Corrupt([]byte(text))) // The next read fails too.
}

func (s *fakeSocket) respond(ctx context.Context, subscribe bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if subscribe {
		samples := s.Watch(ctx, recording.Host)
		go func() {
			for now := range samples {
				s.notify(ctx, now)
			}
		}()
	}
	now := s.Now()
	s.lastSent = s.fields(now)
	fields := s.lastSent
	if subscribe && s.Config != nil {
		fields = append(s.fields(now), fakeField{"configfile", "config", fake.Encode(toSections(s.Config))})
	}
	s.send(ctx, fmt.Sprintf(`{"jsonrpc":"2.0","result":{"eventtime":%v,"status":%s},"id":1}`, now.Uptime, encodeChanges(nil, fields)))
}

// toSections returns the settings of config in the form of Klipper's configfile.config.
func toSections(config *gcode.Config) map[string]map[string]string {
	sections := map[string]map[string]string{}
	for key, value := range config.Settings {
		section, option, _ := strings.CutLast(key, ".")
		if sections[section] == nil {
			sections[section] = map[string]string{}
		}
		sections[section][option] = value
	}
	return sections
}

func (s *fakeSocket) notify(ctx context.Context, now fake.Snapshot) {
	s.mu.Lock()
	defer s.mu.Unlock()
	fields := s.fields(now)
	if changed := encodeChanges(s.lastSent, fields); changed != "{}" {
		s.send(ctx, fmt.Sprintf(`{"jsonrpc":"2.0","method":"notify_status_update","params":[%s,%v]}`, changed, now.Uptime))
	}
	s.lastSent = fields
}

type fakeField struct{ object, name, value string }

var fakeStates = map[recording.State]string{
	recording.Unannounced: "standby", recording.Running: "printing", recording.Paused: "paused",
	recording.Stopped: "cancelled", recording.Finished: "complete",
}

func (h fakeHost) fields(now fake.Snapshot) []fakeField {
	job, report := h.Job, now.Report
	if now.State == recording.Unannounced {
		job = fake.NewJob("", nil)
	}
	claims := report.Claims
	return []fakeField{
		{"extruder", "power", fake.Encode(claims.NozzleDuty)}, {"heater_bed", "power", fake.Encode(claims.BedDuty)},
		{"fan", "speed", fake.Encode(claims.Fan)}, {"gcode_move", "speed_factor", fake.Encode(claims.SpeedFactor)},
		{"gcode_move", "extrude_factor", fake.Encode(claims.FlowFactor)},
		{"gcode_move", "homing_origin", "[0,0," + fake.Encode(claims.ZOffset) + ",0]"},
		{"print_stats", "filament_used", fake.Encode(now.CommandedFilament)},
		{"exclude_object", "excluded_objects", fake.Encode(claims.Excluded)},
		{"webhooks", "state", `"ready"`},
		{"print_stats", "state", fake.Encode(fakeStates[now.State])}, {"print_stats", "filename", fake.Encode(job.Name)},
		{"virtual_sdcard", "file_position", fake.Encode(job.Offset(report.Line))}, {"virtual_sdcard", "file_size", fake.Encode(len(job.Text))},
		{"extruder", "temperature", fake.Encode(report.Nozzle)}, {"extruder", "target", fake.Encode(report.NozzleTarget)},
		{"heater_bed", "temperature", fake.Encode(report.Bed)}, {"heater_bed", "target", fake.Encode(report.BedTarget)},
	}
}

// encodeChanges returns as JSON the fields that differ from the old ones, or all if there are none.
func encodeChanges(old, fields []fakeField) string {
	objects := map[string]map[string]json.RawMessage{}
	for i, field := range fields {
		if old != nil && old[i] == field {
			continue
		}
		if objects[field.object] == nil {
			objects[field.object] = map[string]json.RawMessage{}
		}
		objects[field.object][field.name] = json.RawMessage(field.value)
	}
	return fake.Encode(objects)
}
