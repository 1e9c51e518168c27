package octoprint

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"

	"github.com/tellwatt/tellwatt/device/fake"
	"github.com/tellwatt/tellwatt/recording"
)

func init() { fake.Register(fake.Device{Name: "octoprint", Serve: serveFake, Password: true}) }

type fakeHost struct{ *fake.Machine }

func serveFake(ctx context.Context, machine *fake.Machine) (string, error) {
	host, routes := fakeHost{machine}, http.NewServeMux()
	routes.HandleFunc("GET /api/job", host.job)
	routes.HandleFunc("POST /api/job", host.command)
	routes.HandleFunc("GET /api/printer", host.printer)
	routes.Handle("POST /api/files/local", machine.UploadForm("effectivePrint"))
	routes.Handle("GET /downloads/files/local/{file...}", machine.JobFile())
	hostPort, err := machine.HTTP(ctx, nil, machine.APIKey(http.StatusForbidden, routes))
	return "octoprint://" + fake.Password + "@" + hostPort, err
}

func (h fakeHost) job(w http.ResponseWriter, _ *http.Request) {
	now := h.Now()
	state, progress := "Operational", `{"completion":null,"filepos":null}`
	switch now.State {
	case recording.Running:
		state = "Printing"
	case recording.Paused:
		state = "Paused"
	case recording.Finished:
		now.Report.Line = h.Job.Lines()
	}
	if now.State != recording.Unannounced && now.State != recording.Stopped {
		progress = fmt.Sprintf(`{"completion":%v,"filepos":%d}`, h.Job.Percent(now.Report.Line), h.Job.Offset(now.Report.Line))
	}
	fmt.Fprintf(w, `{"job":{"file":{"name":%[1]s,"path":%[1]s,"origin":"local","size":%[2]d}},"progress":%[3]s,"state":%[4]q}`,
		fake.Encode(h.Job.Name), len(h.Job.Text), progress, state)
}

func (h fakeHost) printer(w http.ResponseWriter, _ *http.Request) {
	now := h.Now()
	heaters := fmt.Sprintf(`"tool0":{"actual":%v,"target":%v},"bed":{"actual":%v,"target":%v}`,
		now.Report.Nozzle, now.Report.NozzleTarget, now.Report.Bed, now.Report.BedTarget)
	fmt.Fprintf(w, `{"temperature":{%[1]s,"history":[{"time":%.0[2]f,%[1]s}]}}`, heaters, now.Time)
}

// command toggles, as OctoPrint does, unless it is given an action.
func (h fakeHost) command(w http.ResponseWriter, r *http.Request) {
	var request struct{ Command, Action string }
	status := http.StatusNoContent
	switch state := h.Now().State; {
	case json.NewDecoder(r.Body).Decode(&request) != nil || request.Command != "pause":
		status = http.StatusBadRequest
	case state == recording.Running:
		h.Pause()
	case state != recording.Paused:
		status = http.StatusConflict
	case request.Action != "pause":
		h.Feed(&recording.Sample{Time: h.Now().Time, State: recording.Running})
	}
	w.WriteHeader(status)
}
