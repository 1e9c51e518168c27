package server

import (
	"errors"
	"io"
	"net/http"
	"os"
	"time"

	"github.com/tellwatt/tellwatt/internal/domain"
)

// Reading a request body times out once it lags minBodyBytesPerSecond by more than bodyReadTimeout.
// The total duration is unlimited.
const (
	bodyReadTimeout       = 20 * time.Second
	minBodyBytesPerSecond = 4 << 10
)

// withBodyTimeout puts a deadline on reading a request's body, and none on its response.
func withBodyTimeout(timeout time.Duration, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.ContentLength != 0 {
			body := &timedBody{ReadCloser: r.Body, connection: http.NewResponseController(w), timeout: timeout, remaining: timeout}
			// net/http itself waits for a body that the handler does not read.
			body.setDeadline()
			r = r.WithContext(r.Context())
			r.Body = body
		}
		next.ServeHTTP(w, r)
	})
}

type timedBody struct {
	io.ReadCloser
	connection         *http.ResponseController
	timeout, remaining time.Duration
	// err keeps a deadline off the connection after the body, where it would cancel the request.
	err error
}

func (b *timedBody) setDeadline() {
	_ = b.connection.SetReadDeadline(time.Now().Add(b.remaining)) // It fails only if the client has gone.
}

func (b *timedBody) Read(p []byte) (n int, _ error) {
	if b.err != nil {
		return 0, b.err
	}
	began := time.Now()
	b.setDeadline()
	n, b.err = b.ReadCloser.Read(p)
	b.remaining = min(b.timeout, b.remaining-time.Since(began)+time.Duration(n)*time.Second/minBodyBytesPerSecond)
	if errors.Is(b.err, os.ErrDeadlineExceeded) {
		b.err = domain.ErrTooSlow
	}
	return n, b.err
}
