package servertest

import (
	"bytes"
	"io"
	"mime/multipart"
	"net/http"
	"strconv"
	"testing"

	"github.com/tellwatt/tellwatt/internal/testenv"
)

// Slicer sends requests to an OctoPrint host as a slicer does.
type Slicer struct {
	T        testing.TB
	URL, Key string
}

// SlicerResponse is what a Slicer received.
type SlicerResponse struct {
	Status int
	Header http.Header
	Body   string
}

// Send sends one request to a path under the host's URL.
func (s Slicer) Send(method, path, contentType string, body []byte) SlicerResponse {
	request := testenv.Must(http.NewRequestWithContext(s.T.Context(), method, s.URL+path, bytes.NewReader(body)))
	request.Header = http.Header{"X-Api-Key": {s.Key}, "Content-Type": {contentType}}
	response, err := http.DefaultClient.Do(request)
	testenv.Check(s.T, err)
	defer response.Body.Close()
	return SlicerResponse{response.StatusCode, response.Header, string(testenv.Must(io.ReadAll(response.Body)))}
}

// Upload sends a job with its fields in Cura's order, in which print follows the file.
func (s Slicer) Upload(directory, name, text string, start bool) SlicerResponse {
	var body bytes.Buffer
	form := multipart.NewWriter(&body)
	testenv.Check(s.T, form.WriteField("path", directory))
	testenv.Must(io.WriteString(testenv.Must(form.CreateFormFile("file", name)), text))
	testenv.Check(s.T, form.WriteField("print", strconv.FormatBool(start)))
	testenv.Check(s.T, form.Close())
	return s.Send(http.MethodPost, "api/files/local", form.FormDataContentType(), body.Bytes())
}
