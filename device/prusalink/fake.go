package prusalink

import (
	"context"
	"fmt"
	"math"
	"net/http"

	"github.com/icholy/digest"

	"github.com/tellwatt/tellwatt/device/fake"
	"github.com/tellwatt/tellwatt/recording"
)

func init() {
	fake.Register(fake.Device{Name: "prusalink", Serve: serveFake, Password: true, Tolerance: 0.05})
}

// fakePrinter is the Buddy firmware of the MINI, MK4 and XL.
type fakePrinter struct{ *fake.Machine }

func serveFake(ctx context.Context, machine *fake.Machine) (string, error) {
	printer, routes := fakePrinter{machine}, http.NewServeMux()
	routes.HandleFunc("GET /api/v1/status", printer.status)
	routes.HandleFunc("GET /api/v1/job", printer.job)
	routes.HandleFunc("PUT /api/v1/job/17/pause", printer.pause)
	routes.HandleFunc("GET /api/v1/storage", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `{"storage_list":[{"path":"/usb/","name":"usb","type":"USB","read_only":false,"available":true}]}`)
	})
	routes.HandleFunc("PUT /api/v1/files/usb/{file...}", func(w http.ResponseWriter, r *http.Request) {
		start := r.Header.Get("Print-After-Upload") != ""
		if machine.ReceiveFile(r.PathValue("file"), r.Body, start) != start {
			http.Error(w, `{"title":"409: Conflict","message":"The printer is busy"}`, http.StatusConflict)
			return
		}
		w.WriteHeader(http.StatusCreated)
	})
	routes.HandleFunc("GET /usb/PART~1.GCO", func(w http.ResponseWriter, _ *http.Request) {
		_, _ = w.Write(machine.Job.Text) // The client may have gone.
	})
	// Buddy's challenge has neither qop nor algorithm.
	hostPort, err := machine.HTTP(ctx, nil, machine.Digest(defaultUser, digest.Challenge{Realm: "Printer API"}, routes))
	return "prusalink://" + defaultUser + ":" + fake.Password + "@" + hostPort, err
}

var fakeStates = map[recording.State]string{
	recording.Unannounced: "IDLE", recording.Running: "PRINTING", recording.Paused: "PAUSED",
	recording.Stopped: "STOPPED", recording.Finished: "FINISHED",
}

func hasJob(now fake.Snapshot) bool {
	return now.State == recording.Running || now.State == recording.Paused
}

func (p fakePrinter) status(w http.ResponseWriter, _ *http.Request) {
	now, job := p.Now(), ""
	if hasJob(now) {
		job = fmt.Sprintf(`"job":{"id":17,"progress":%.2f},`, min(math.Floor(p.Job.Percent(now.Report.Line)), 99))
	}
	fmt.Fprintf(w, `{%s"printer":{"state":%q,"temp_nozzle":%.1f,"target_nozzle":%.1f,"temp_bed":%.1f,"target_bed":%.1f,"speed":%s,"flow":%s}}`,
		job, fakeStates[now.State], now.Report.Nozzle, now.Report.NozzleTarget, now.Report.Bed, now.Report.BedTarget,
		fake.Encode(math.Round(100*now.Report.Claims.SpeedFactor)), fake.Encode(math.Round(100*now.Report.Claims.FlowFactor)))
}

func (p fakePrinter) job(w http.ResponseWriter, _ *http.Request) {
	if !hasJob(p.Now()) {
		w.WriteHeader(http.StatusNoContent)
		return
	}
	fmt.Fprintf(w, `{"id":17,"file":{"refs":{"download":"/usb/PART~1.GCO"},"name":"PART~1.GCO","display_name":%s,"path":"/usb","size":%d}}`,
		fake.Encode(p.Job.Name), len(p.Job.Text))
}

func (p fakePrinter) pause(w http.ResponseWriter, _ *http.Request) {
	if p.Now().State != recording.Running {
		w.WriteHeader(http.StatusConflict)
		return
	}
	p.Pause()
	w.WriteHeader(http.StatusNoContent)
}
