package fake

import (
	"fmt"
	"io"
	"net/http"
	"path"
	"slices"

	"github.com/tellwatt/tellwatt/recording"
)

// Upload is a file that a fake host has received.
type Upload struct {
	Path    string
	Content []byte
	Started bool
}

// Uploads returns the files received so far.
func (m *Machine) Uploads() []Upload {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Clone(m.uploads)
}

// ReceiveFile stores a file, and reports whether it counts as started. Only Feed makes the machine print.
func (m *Machine) ReceiveFile(filePath string, content io.Reader, start bool) bool {
	data, _ := io.ReadAll(content) // A test compares the content.
	m.mu.Lock()
	defer m.mu.Unlock()
	isStarted := start && m.now.State != recording.Running && m.now.State != recording.Paused
	m.uploads = append(m.uploads, Upload{filePath, data, isStarted})
	return isStarted
}

// UploadForm takes OctoPrint's upload form, and responds with whether the job started under startedKey.
func (m *Machine) UploadForm(startedKey string) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		file, header, err := r.FormFile("file")
		if err != nil || r.ContentLength < 0 {
			w.WriteHeader(http.StatusBadRequest)
			return
		}
		defer file.Close()
		isStarted := m.ReceiveFile(path.Join(r.FormValue("path"), header.Filename), file, r.FormValue("print") == "true")
		w.WriteHeader(http.StatusCreated)
		fmt.Fprintf(w, `{%q:%t}`, startedKey, isStarted)
	})
}
