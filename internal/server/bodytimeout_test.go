package server

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tellwatt/tellwatt/internal/domain"
)

// readThenStream reads the body unless the path is /unread, and at /stream then goes on for an hour.
func readThenStream(w http.ResponseWriter, r *http.Request) {
	if r.URL.Path == "/unread" {
		w.WriteHeader(http.StatusUnauthorized)
		return
	}
	if _, err := io.Copy(io.Discard, r.Body); err != nil {
		w.WriteHeader(domain.Status(domain.Invalid("the upload: %w", err)))
	} else if r.URL.Path == "/stream" {
		_, _ = r.Body.Read(make([]byte, 1))
		if time.Sleep(time.Hour); r.Context().Err() != nil {
			w.WriteHeader(http.StatusInternalServerError)
		}
	}
}

// oneConnection is a listener that has one connection, and then fails.
type oneConnection struct{ conn net.Conn }

func (*oneConnection) Close() error   { return nil }
func (*oneConnection) Addr() net.Addr { return &net.TCPAddr{} }

func (l *oneConnection) Accept() (conn net.Conn, err error) {
	if conn, l.conn = l.conn, nil; conn == nil {
		return nil, net.ErrClosed
	}
	return conn, nil
}

func TestSlowBodiesTimeOutButLongResponsesDoNot(t *testing.T) {
	for name, test := range map[string]struct {
		path                        string
		perSecond, length, expected int
	}{
		"stalled":           {"/", 0, 100, http.StatusRequestTimeout},
		"stalled, unread":   {"/unread", 0, 100, http.StatusUnauthorized},
		"trickling":         {"/", 100, 10_000, http.StatusRequestTimeout},
		"steady":            {"/", minBodyBytesPerSecond, 600 * minBodyBytesPerSecond, http.StatusOK},
		"stream":            {"/stream", 0, 0, http.StatusOK},
		"stream after body": {"/stream", 1, 1, http.StatusOK},
	} {
		synctest.Test(t, func(t *testing.T) {
			client, served := net.Pipe()
			defer time.Sleep(time.Minute) // Both ends then notice the close.
			defer client.Close()
			_ = http.Serve(&oneConnection{served}, withBodyTimeout(bodyReadTimeout, http.HandlerFunc(readThenStream)))
			_, err := fmt.Fprintf(client, "POST %s HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n", test.path, test.length)
			go func() {
				for sent := 0; err == nil && sent < test.length && test.perSecond > 0; sent += test.perSecond {
					time.Sleep(time.Second)
					_, err = client.Write(make([]byte, test.perSecond))
				}
			}()
			if line, err := bufio.NewReader(client).ReadString('\n'); !strings.Contains(line, fmt.Sprint(test.expected)) {
				t.Errorf("%s: got %q, %v, expected %d", name, line, err, test.expected)
			}
		})
	}
}

func TestStalledBodyEndsOverHTTP2(t *testing.T) {
	server := httptest.NewUnstartedServer(withBodyTimeout(10*time.Millisecond, http.HandlerFunc(readThenStream)))
	server.EnableHTTP2 = true
	server.StartTLS()
	defer server.Close()
	body, sender := io.Pipe()
	response, err := server.Client().Post(server.URL, "text/plain", body)
	if sender.Close(); err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusRequestTimeout || response.ProtoMajor != 2 {
		t.Errorf("got %s over %s", response.Status, response.Proto)
	}
}
