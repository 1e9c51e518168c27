package server_test

import (
	"bytes"
	"io"
	"mime/multipart"
	"net/http"
	"strings"
	"testing"

	"github.com/tellwatt/tellwatt/device/fake"
	"github.com/tellwatt/tellwatt/internal/capture/jobs"
	"github.com/tellwatt/tellwatt/internal/hub/auth"
	"github.com/tellwatt/tellwatt/internal/server/servertest"
	"github.com/tellwatt/tellwatt/internal/store"
	"github.com/tellwatt/tellwatt/internal/testenv"
	"github.com/tellwatt/tellwatt/recording"
)

const squareJob = "G28\nG1 Z0.2 F600\nG1 X10 E1\nG1 Y10 E2\nG1 X0 E3\nG1 Y0 E4\n"

func TestSlicerUploadIsTrustedAndPassedOn(t *testing.T) {
	t.Parallel()
	s := servertest.Start(t, servertest.Config(t))
	token := servertest.Call[auth.NewToken](s.Client, "POST /tokens", []byte(`{"name":"slicer","scope":"jobs"}`)).Secret
	for _, scheme := range []string{"moonraker", "octoprint", "prusalink"} {
		host := fake.NewMachine()
		spec := store.MachineSpec{ID: scheme, Devices: []string{serveFake(t, "shelly", fake.NewMachine()), serveFake(t, scheme, host)}}
		slicer := servertest.Slicer{T: t, URL: s.URL + "/slicer/" + scheme + "/", Key: token}
		expect := func(response servertest.SlicerResponse, status int, text string) {
			t.Helper()
			if response.Status != status || !strings.Contains(response.Body, text) || status >= 400 && (response.Header.Get("Content-Type") != "text/plain" || len(response.Body) > 100) {
				t.Errorf("%s: got %+v, expected %d with %q", scheme, response, status, text)
			}
		}
		s.Do("POST /machines", servertest.JSON(spec))
		expect(slicer.Upload("", "off.gcode", squareJob, true), http.StatusNotFound, "turn that on")
		spec.SlicerUploads = true
		s.Do("PUT /machines/"+scheme, servertest.JSON(spec))

		expect(slicer.Send("GET", "api/version", "", nil), http.StatusOK, `"text":"OctoPrint`)
		response := slicer.Upload("orders/7", "Würfel #1.gcode", squareJob, false)
		if expect(response, http.StatusCreated, `"done":true`); !strings.HasSuffix(response.Header.Get("Location"), "/api/files/local/orders/7/W%C3%BCrfel%20%231.gcode") {
			t.Errorf("%s: Location is %q", scheme, response.Header.Get("Location"))
		}
		expect(slicer.Send("POST", "api/files/local/part.gcode", "application/json", []byte(`{"command":"select"}`)), http.StatusNoContent, "")
		expect(slicer.Upload("../..", "part.gcode", squareJob, true), http.StatusCreated, `"effectivePrint":true`)
		expect(slicer.Upload("", "notes.gcode", "Dear customer", true), http.StatusUnprocessableEntity, "notes.gcode")
		var truncated bytes.Buffer
		form := multipart.NewWriter(&truncated)
		testenv.Check(t, form.WriteField("print", "true"))
		testenv.Must(io.WriteString(testenv.Must(form.CreateFormFile("file", "cut.gcode")), squareJob))
		expect(slicer.Send("POST", "api/files/local", form.FormDataContentType(), truncated.Bytes()), http.StatusUnprocessableEntity, "EOF")
		uploads := host.Uploads()
		if len(uploads) != 2 || uploads[0].Path != "orders/7/Würfel #1.gcode" || uploads[0].Started || uploads[1].Path != "part.gcode" || !uploads[1].Started || string(uploads[1].Content) != squareJob {
			t.Errorf("%s received %+v", scheme, uploads)
		}

		host.Feed(&recording.Sample{Source: recording.Host, State: recording.Running, Report: recording.EmptyReport()})
		expect(slicer.Upload("", "part.gcode", squareJob, true), http.StatusBadGateway, "busy")
		host.SetFault(fake.Refuse)
		expect(slicer.Upload("", "part.gcode", squareJob, true), http.StatusBadGateway, "printer's host: ")
		slicer.Key = "wrong"
		expect(slicer.Send("GET", "api/settings", "", nil), http.StatusUnauthorized, "not a valid token")
	}
	if trusted := servertest.Call[[]jobs.Entry](s.Client, "GET /jobs", nil); len(trusted) != 2 {
		t.Errorf("trusted jobs: %+v", trusted)
	}

	client := servertest.Client{T: t, Base: s.URL, Token: token}
	client.Do("POST /jobs?name=other.gcode", []byte(squareJob))
	for _, route := range []string{"GET /jobs", "DELETE /jobs?name=other.gcode", "GET /machines", "GET /runs", "POST /machines/moonraker/disarm", "POST /tokens"} {
		if status, _, _ := client.Try(route, nil); status != http.StatusForbidden {
			t.Errorf("%s with the scope jobs: status %d", route, status)
		}
	}
}
