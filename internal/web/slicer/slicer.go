// Package slicer serves, for each printer, the part of OctoPrint's API that PrusaSlicer, OrcaSlicer
// and Cura's OctoPrint plugin need to upload a job.
package slicer

import (
	"encoding/json/v2"
	"fmt"
	"io"
	"log/slog"
	"mime/multipart"
	"net/http"
	"net/url"
	"path"
	"strings"

	"github.com/tellwatt/tellwatt/internal/capture/jobs"
	"github.com/tellwatt/tellwatt/internal/domain"
	"github.com/tellwatt/tellwatt/internal/hub"
	"github.com/tellwatt/tellwatt/internal/hub/auth"
	"github.com/tellwatt/tellwatt/internal/store"
)

// Prefix is the path that a printer's ID follows in its address.
const Prefix = "/slicer/"

// fixedResponses holds what the slicers read before an upload. PrusaSlicer and OrcaSlicer need a text
// that begins with "OctoPrint". Cura asks for the rest, and indexes these keys without checking. The
// state is always idle: a token of scope jobs may read nothing, and a busy host refuses by itself.
var fixedResponses = map[string]string{
	"GET version":         `{"api":"0.1","server":"1.10.0","text":"OctoPrint 1.10.0 (tellwatt)"}`,
	"GET settings":        `{"feature":{"sdSupport":false},"plugins":{}}`,
	"GET printerprofiles": `{"profiles":{}}`,
	"POST login":          `{"name":"tellwatt"}`,
	"GET job":             `{"state":"Operational","job":{"file":{"name":null}},"progress":{"completion":null,"printTime":null,"printTimeLeft":null}}`,
	"GET printer": `{"state":{"text":"Operational","flags":{"operational":true,"ready":true,"printing":false,"paused":false,` +
		`"pausing":false,"cancelling":false,"error":false,"closedOrError":false}}}`,
}

type server struct {
	hub  *hub.Hub
	auth *auth.Auth
	log  *slog.Logger
}

// New returns the handler for all paths under Prefix.
func New(h *hub.Hub, access *auth.Auth, log *slog.Logger) http.Handler {
	s, mux := server{h, access, log}, http.NewServeMux()
	handle := func(route string, handler func(http.ResponseWriter, *http.Request) error) {
		method, endpoint, _ := strings.Cut(route, " ")
		mux.Handle(method+" "+Prefix+"{id}/api/"+endpoint, s.authorize(handler))
	}
	for route, response := range fixedResponses {
		handle(route, func(w http.ResponseWriter, _ *http.Request) error { return writeJSON(w, http.StatusOK, response) })
	}
	handle("POST files/local", s.receiveUpload)
	handle("POST files/local/{file...}", selectFile)
	return mux
}

func writeJSON(w http.ResponseWriter, status int, text string) error {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_, _ = io.WriteString(w, text) // The client may have gone.
	return nil
}

func (s server) authorize(handler func(http.ResponseWriter, *http.Request) error) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		r = r.Clone(r.Context())
		r.Header.Set("Authorization", "Bearer "+r.Header.Get("X-Api-Key"))
		r, err := s.auth.Authorize(r, store.Jobs)
		if err == nil {
			if row, _ := s.hub.Machines.Row(r.PathValue("id")); row.SlicerUploads {
				err = handler(w, r)
			} else {
				err = domain.New(http.StatusNotFound, "no printer with this ID accepts jobs from slicers; turn that on in its settings")
			}
		}
		if err != nil {
			status, text := domain.MapToHTTPError(s.log, err)
			w.Header().Set("Content-Type", "text/plain") // Cura hides the text if a charset is given.
			w.WriteHeader(status)
			_, _ = io.WriteString(w, text) // The client may have gone.
		}
	})
}

func (s server) receiveUpload(w http.ResponseWriter, r *http.Request) error {
	job, fields, err := s.readForm(r)
	if err != nil {
		return err
	}
	id, start := r.PathValue("id"), strings.EqualFold(fields["print"], "true")
	directory := path.Clean("/" + strings.ReplaceAll(fields["path"], `\`, "/"))[1:]
	if err := s.hub.Machines.UploadJob(r.Context(), id, job.ID, directory, start); err != nil {
		return fmt.Errorf("printer's host: %w", err)
	}
	// Cura reads the file's name from here.
	w.Header().Set("Location", (&url.URL{Path: path.Join(Prefix, id, "api/files/local", directory, job.Name)}).String())
	return writeJSON(w, http.StatusCreated, fmt.Sprintf(`{"done":true,"effectiveSelect":%t,"effectivePrint":%[1]t}`, start))
}

// readForm stores the form's file as a trusted job, and returns its fields, which may follow the file.
func (s server) readForm(r *http.Request) (job jobs.Entry, fields map[string]string, _ error) {
	fields = map[string]string{}
	parts, err := r.MultipartReader()
	for err == nil {
		var part *multipart.Part
		if part, err = parts.NextPart(); err != nil {
			break
		}
		switch name := part.FormName(); name {
		case "file":
			if job.ID != "" {
				return job, nil, domain.Invalid("the form has more than one file")
			}
			if job, err = s.hub.Jobs.Add(r.Context(), part.FileName(), part); err != nil {
				return job, nil, err
			}
		case "print", "path":
			var value []byte
			value, err = io.ReadAll(http.MaxBytesReader(nil, part, domain.MaxTextBytes))
			fields[name] = string(value)
		}
	}
	switch {
	// A truncated form gives an error that wraps io.EOF, and must not start a print.
	case err != io.EOF: //nolint:errorlint // See above.
		return job, nil, domain.Invalid("the form cannot be read: %w", err)
	case job.ID == "":
		return job, nil, domain.Invalid(`the form has no part named "file"`)
	}
	return job, fields, nil
}

// selectFile accepts the selection that Cura sends after an upload without printing.
func selectFile(w http.ResponseWriter, r *http.Request) error {
	var request struct {
		Command string `json:"command"`
		Print   bool   `json:"print"`
	}
	if err := json.UnmarshalRead(io.LimitReader(r.Body, domain.MaxTextBytes), &request); err != nil || request.Command != "select" || request.Print {
		return domain.Invalid("tellwatt starts a print only as part of its upload")
	}
	w.WriteHeader(http.StatusNoContent)
	return nil
}
