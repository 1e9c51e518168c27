package server_test

import (
	"bytes"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"io"
	"net"
	"net/http"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/tellwatt/tellwatt/internal/hub/auth"
	"github.com/tellwatt/tellwatt/internal/server/config"
	st "github.com/tellwatt/tellwatt/internal/server/servertest"
	"github.com/tellwatt/tellwatt/internal/store"
	"github.com/tellwatt/tellwatt/internal/store/datadir"
	"github.com/tellwatt/tellwatt/internal/testenv"
)

func withScope(s *st.Server, scope store.Scope) st.Client {
	client := s.Client
	client.Token = st.Call[auth.NewToken](client, "POST /tokens", st.JSON(map[string]store.Scope{"name": scope, "scope": scope})).Secret
	return client
}

func TestEveryOperationNeedsItsScope(t *testing.T) {
	t.Parallel()
	s := st.Start(t, st.Config(t))
	anonymous, reader, pusher := st.Client{T: t, Base: s.URL}, withScope(s, store.Read), withScope(s, store.Push)
	document := st.Call[struct {
		Paths map[string]map[string]struct{}
	}](s.Client, "GET /openapi.json", nil)
	pushes, count := regexp.MustCompile(`^POST /machines/x/(run|samples|run/end)$`), 0
	for path, methods := range document.Paths {
		for method := range methods {
			route := strings.ToUpper(method) + " " + strings.ReplaceAll(path, "{id}", "x")
			count++
			for client, allowed := range map[st.Client]bool{anonymous: false, reader: method == "get" && path != "/tokens", pusher: pushes.MatchString(route)} {
				status, responseBody, err := client.Try(route, nil)
				if refused := status == http.StatusUnauthorized || status == http.StatusForbidden; err != nil || refused == allowed || status >= 500 {
					t.Errorf("%s with the token %.6q: %d %s %v", route, client.Token, status, responseBody, err)
				}
			}
		}
	}
	if count < 40 {
		t.Errorf("the document has only %d operations", count)
	}
	s.Do("DELETE /tokens/read", nil)
	if status, _, _ := reader.Try("GET /machines", nil); status != http.StatusUnauthorized {
		t.Errorf("a revoked token gets %d", status)
	}
	if status, _, _ := s.Try("DELETE /tokens/admin", nil); status != http.StatusConflict {
		t.Errorf("revoking the last admin gives %d", status)
	}
}

func TestForeignHostAndOriginAreRefused(t *testing.T) {
	t.Parallel()
	c := st.Config(t)
	c.Hosts = []string{"Watch.example"}
	s := st.Start(t, c)
	for _, test := range []struct {
		route, header, value string
		expected             int
	}{
		{"GET /api/v1/machines", "Host", "localhost:80", http.StatusOK},
		{"GET /api/v1/machines", "Host", "[::1]:80", http.StatusOK},
		{"GET /api/v1/machines", "Host", "watch.example", http.StatusOK},
		{"GET /api/v1/machines", "Host", "other.example", http.StatusMisdirectedRequest},
		{"GET /sign-in", "Host", "localhost.other.example", http.StatusMisdirectedRequest},
		{"POST /api/v1/machines/x/disarm", "Origin", "https://other.example", http.StatusForbidden},
		{"POST /api/v1/machines/x/disarm", "Sec-Fetch-Site", "same-site", http.StatusForbidden},
		{"POST /api/v1/machines/x/disarm", "Sec-Fetch-Site", "same-origin", http.StatusNotFound},
		{"GET /metrics", "Accept", "text/plain", http.StatusOK},
		{"GET /metrics", "Authorization", "", http.StatusUnauthorized},
		{"GET /healthz", "Authorization", "", http.StatusOK},
	} {
		method, path, _ := strings.Cut(test.route, " ")
		request, err := http.NewRequestWithContext(t.Context(), method, s.URL+path, nil)
		testenv.Check(t, err)
		request.Header.Set("Authorization", "Bearer "+s.Token)
		request.Header.Set(test.header, test.value)
		request.Host = request.Header.Get("Host")
		response, err := http.DefaultClient.Do(request)
		testenv.Check(t, err)
		response.Body.Close()
		if response.StatusCode != test.expected {
			t.Errorf("%+v: got %d", test, response.StatusCode)
		}
	}
}

func TestBadRequestsSayWhyAndShowNoSecret(t *testing.T) {
	t.Parallel()
	s := st.Start(t, st.Config(t))
	s.Do("POST /machines", st.JSON(ender))
	s.Do("POST /machines", st.JSON(arm))
	s.Do("POST /machines/ender/run", []byte(`{"meter_only": true}`))
	for _, test := range []struct {
		route, body string
		status      int
		message     string
	}{
		{"POST /machines", `{"id": "ender", "kind": "printer"}`, 409, "already"},
		{"POST /machines", `{"id": "../x", "kind": "printer"}`, 422, "usable name"},
		{"POST /machines", `{"name": "x"}`, 422, "devices"},
		{"POST /machines", `{"name": "x", "devices": ["shely://s3cret@127.0.0.1:9"]}`, 422, "no driver"},
		{"POST /machines", `{"name": "x", "devices": ["moonraker://s3cret@127.0.0.1:9"]}`, 422, "meter"},
		{"POST /machines", `{"name": "x", "devices": ["shelly://s3cret@127.0.0.1:9"], "slicer": "sh"}`, 422, "unexpected property"},
		{"POST /machines", `{"name": "x", "devices": ["shelly://s3cret@127.0.0.1:9"], "pause": true}`, 422, "pause"},
		{"POST /machines", `{"name": "x", "devices": ["shelly://***@127.0.0.1:9"]}`, 422, "secret again"},
		{"POST /machines", `{"devices": ["shelly://s3cret@127.0.0.1:9"`, 400, "JSON"},
		{"POST /machines", `{"name": "` + strings.Repeat("x", 2<<20) + `"}`, 413, "too large"},
		{"GET /machines?stat=alarm", "", 422, "unknown query parameter"},
		{"GET /runs/nothing", "", 404, "not found"},
		{"GET /runs/..%2Fsigning-key.pem/recording", "", 404, "not found"},
		{"GET /models/..%2Fsigning-key.pem/file", "", 404, "not found"},
		{"PUT /sinks/x", `{"url": "ftp://s3cret@127.0.0.1:9"}`, 422, "must start with"},
		{"PUT /settings", `{"heartbeat": "", "keep_days": 0, "keep_gigabytes": 1}`, 422, "keep_days"},
		{"POST /models", `{"format": 99}`, 422, "newer"},
		{"POST /jobs?name=x.gcode", "<html>hello</html>", 422, "G-code"},
		{"POST /machines/arm/arm", "", 409, "train"},
		{"POST /machines/ender/training", "", 409, "as good"},
		{"POST /machines/arm/training", `{"robot": "arm.urdf"}`, 422, "built-in"},
		{"POST /machines/ender/sabotage", "", 409, "--demo"},
		{"POST /machines/arm/run", "", 422, "values"},
		{"POST /machines/arm/run", `{"layout": {"joints": 2, "channels": ["=1+1"]}}`, 422, "letter or digit first"},
		{"POST /machines/arm/run", `{"layout": {"joints": 2, "channels": ["State"]}}`, 422, "another column"},
		{"POST /machines/arm/run", `{"layout": {"joints": 2, "channels": ["j3"]}}`, 422, "another column"},
		{"POST /machines/arm/run", `{"layout": {"joints": 2, "channels": ["load", "Load"]}}`, 422, "another column"},
		{"POST /machines/arm/samples", `{"samples": []}`, 409, "no run"},
		{"POST /machines/ender/run", `{"job": "other.gcode"}`, 404, "no trusted job"},
		{"POST /machines/ender/samples", `{"samples": [{"time": 1.8e12, "watts": 1}]}`, 422, "sample 1"},
		{"POST /machines/ender/samples", `{"samples": [{"time": 1.8e9, "watts": 1}, {"time": 1.8e9, "bed": 60}]}`, 422, "sample 2"},
		{"POST /machines/ender/samples", `{"samples": [{"time": 1.8e9, "state": "dancing"}]}`, 422, "not a state"},
		{"POST /machines/ender/samples", `{"samples": [{"time": 1, "watts": 1}, {"time": 1.8e9, "watts": 1}]}`, 422, "30 days"},
		{"POST /machines/ender/samples", `{"samples": [{"time": 1.7e9, "watts": 1}]}`, 200, `"accepted":1`},
		{"POST /machines/ender/samples", `{"samples": [{"time": 1.8e9, "watts": 1}]}`, 422, "30 days"},
		{"POST /machines/arm/run", `{"layout": {"joints": 2, "channels": ["Schweißstrom (A)", "gas_flow"]}}`, 201, "run"},
		{"POST /machines", `{"name": "x", "devices": ["stdin://"]}`, 422, "standard input"},
		{"PUT /settings", `{"heartbeat": "http://127.0.0.1:9/…", "keep_days": 1, "keep_gigabytes": 1}`, 422, "whole URL"},
	} {
		status, responseBody, err := s.Try(test.route, []byte(test.body))
		if err != nil || status != test.status || !bytes.Contains(responseBody, []byte(test.message)) || bytes.Contains(responseBody, []byte("s3cret")) {
			t.Errorf("%s %.80s: %d %.300s %v", test.route, test.body, status, responseBody, err)
		}
	}
}

func TestTokenIsStoredOnlyAsAHashAndShownOnce(t *testing.T) {
	t.Parallel()
	s := st.Start(t, st.Config(t))
	again := s.Restart()
	again.Do("GET /machines", nil)
	testenv.Check(t, again.Close())
	database, err := os.ReadFile(datadir.Directory(s.Config.Data).Path(datadir.Database))
	if err != nil || again.FirstToken != "" || bytes.Contains(database, []byte(s.FirstToken[3:])) {
		t.Errorf("the second start showed %q, or the database holds the token: %v", again.FirstToken, err)
	}
}

// createCertificate returns a file with a new certificate for loopback and its key, and that file's content.
func createCertificate(t testing.TB) (config.TLS, []byte) {
	public, private, err := ed25519.GenerateKey(nil)
	testenv.Check(t, err)
	template := &x509.Certificate{NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	testenv.Check(t, err)
	key, err := x509.MarshalPKCS8PrivateKey(private)
	testenv.Check(t, err)
	both := append(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate}), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})...)
	path := writeFile(t, t.TempDir(), "both.pem", both)
	return config.TLS{Certificate: path, Key: path}, both
}

func TestServesTLS(t *testing.T) {
	t.Parallel()
	c := st.Config(t)
	var both []byte
	c.TLS, both = createCertificate(t)
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(both)
	client := http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}, ForceAttemptHTTP2: true}}
	defer client.CloseIdleConnections()
	response, err := client.Get(st.Start(t, c).URL + "/healthz")
	testenv.Check(t, err)
	defer response.Body.Close()
	if responseBody, _ := io.ReadAll(response.Body); response.TLS == nil || string(responseBody) != "ok\n" {
		t.Errorf("got %q", responseBody)
	}
}
