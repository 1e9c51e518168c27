package capturetest

import (
	"context"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"fmt"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"sync"

	"github.com/coder/websocket"

	"github.com/tellwatt/tellwatt/internal/testenv"
)

// objects maps Klipper's object names to field names to values.
type objects map[string]map[string]jsontext.Value

// host is a Moonraker that sends the captured notifications, and responds to requests with the
// status that they add up to.
type host struct {
	file []byte

	mu     sync.Mutex
	isDown bool
	// status is nil while Klipper is disconnected.
	status objects
	// config is read when Klipper connects.
	config          map[string]map[string]string
	conn            *websocket.Conn
	subscription    map[string][]string
	connectionCount int
}

func newHost(records []record, filesBySize map[int][]byte) *host {
	download := records[slices.IndexFunc(records, func(r record) bool { return r.FileSize > 0 })]
	h := &host{file: filesBySize[download.FileSize], config: map[string]map[string]string{
		"printer": {
			"kinematics": "cartesian", "max_velocity": "300", "max_accel": "3000", "square_corner_velocity": "5", "minimum_cruise_ratio": "0.5",
		},
		"extruder": {"rotation_distance": "16", "pressure_advance": "0.04"},
	}}
	for _, next := range records {
		if next.Direction == "state" {
			h.apply(next)
		}
	}
	return h
}

var configEdit = regexp.MustCompile(`(\w+) \S+ -> (\S+) in printer\.cfg`)

func (h *host) apply(next record) {
	if next.Direction == "close" && next.CloseCode == int(websocket.StatusGoingAway) {
		h.stop()
		return
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	switch {
	case next.Direction == "open":
		h.isDown = false
	case next.Direction == "state":
		h.mergeStatus(next.Status)
	case next.Direction == "recv" && next.Message != nil:
		h.relayMessage(next.Message)
	case next.Direction == "note":
		for _, options := range h.config {
			if edit := configEdit.FindStringSubmatch(next.Text); edit != nil && options[edit[1]] != "" {
				options[edit[1]] = edit[2]
			}
		}
	}
}

func (h *host) relayMessage(text jsontext.Value) {
	var message struct {
		Method string           `json:"method"`
		Params []jsontext.Value `json:"params"`
		Result struct {
			Status jsontext.Value `json:"status"`
		} `json:"result"`
	}
	if json.Unmarshal(text, &message) != nil {
		return // A result that is not an object.
	}
	switch message.Method {
	case "":
		if message.Result.Status != nil {
			h.mergeStatus(message.Result.Status)
		}
	case "notify_status_update":
		if h.status == nil {
			return
		}
		if changes := selectFields(h.mergeStatus(message.Params[0]), h.subscription); len(changes) > 0 {
			h.send(fmt.Appendf(nil, `{"jsonrpc":"2.0","method":"notify_status_update","params":[%s,%s]}`, testenv.Must(json.Marshal(changes)), message.Params[1]))
		}
	case "notify_klippy_disconnected":
		h.status, h.subscription = nil, nil
		h.send(text)
	default:
		h.send(text)
	}
}

func (h *host) mergeStatus(text jsontext.Value) (changes objects) {
	testenv.Must(0, json.Unmarshal(text, &changes))
	if h.status == nil {
		h.status = objects{"configfile": {"config": testenv.Must(json.Marshal(h.config))}}
	}
	for name, fields := range changes {
		if h.status[name] == nil {
			h.status[name] = map[string]jsontext.Value{}
		}
		maps.Copy(h.status[name], fields)
	}
	return changes
}

func selectFields(all objects, selection map[string][]string) objects {
	selected := objects{}
	for name, fields := range all {
		fields = maps.Clone(fields)
		maps.DeleteFunc(fields, func(field string, _ jsontext.Value) bool { return !slices.Contains(selection[name], field) })
		if len(fields) > 0 {
			selected[name] = fields
		}
	}
	return selected
}

func (h *host) send(text []byte) {
	if h.conn != nil {
		_ = h.conn.Write(context.Background(), websocket.MessageText, text) // The driver may have disconnected.
	}
}

// stop closes the connection, and refuses new ones until the capture's client connects again.
func (h *host) stop() {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.conn != nil {
		_ = h.conn.CloseNow() // The driver may have disconnected.
	}
	h.isDown, h.conn, h.status, h.subscription = true, nil, nil, nil
}

func (h *host) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.URL.Path != "/websocket" {
		_, _ = w.Write(h.file) // The driver reports a short file.
		return
	}
	for conn := h.accept(w, r); conn != nil; {
		_, text, err := conn.Read(r.Context())
		if err != nil {
			return
		}
		h.respond(text)
	}
}

func (h *host) accept(w http.ResponseWriter, r *http.Request) *websocket.Conn {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.connectionCount++; h.isDown {
		w.WriteHeader(http.StatusBadGateway)
		return nil
	}
	h.conn, h.subscription = testenv.Must(websocket.Accept(w, r, nil)), nil
	return h.conn
}

func (h *host) respond(text []byte) {
	var request struct {
		Method string `json:"method"`
		Params struct {
			Objects map[string][]string `json:"objects"`
		} `json:"params"`
	}
	testenv.Must(0, json.Unmarshal(text, &request))
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.status == nil {
		h.send([]byte(`{"jsonrpc":"2.0","error":{"code":503,"message":"Klippy Host not connected"},"id":1}`))
		return
	}
	if request.Method == "printer.objects.subscribe" {
		h.subscription = request.Params.Objects
	}
	h.send(fmt.Appendf(nil, `{"jsonrpc":"2.0","result":{"status":%s},"id":1}`, testenv.Must(json.Marshal(selectFields(h.status, request.Params.Objects)))))
}
