package fake

import (
	"encoding/json"
	"net/http"
)

// APIKey puts a handler behind the header X-Api-Key, and responds to a wrong key with the given status.
func (m *Machine) APIKey(unauthorizedStatus int, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("X-Api-Key") != m.Password() {
			w.WriteHeader(unauthorizedStatus)
			return
		}
		next.ServeHTTP(w, r)
	})
}

// JobFile serves the job on a route whose wildcard {file} holds its name.
func (m *Machine) JobFile() http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.PathValue("file") != m.Job.Name {
			http.NotFound(w, r)
			return
		}
		_, _ = w.Write(m.Job.Text) // The client may have gone.
	})
}

// Encode returns a value as JSON, or null if JSON cannot hold it, as with NaN.
func Encode[T any](value T) string {
	text, err := json.Marshal(value)
	if err != nil {
		return "null"
	}
	return string(text)
}
