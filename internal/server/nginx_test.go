package server_test

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	st "github.com/tellwatt/tellwatt/internal/server/servertest"
	"github.com/tellwatt/tellwatt/internal/testenv"
	"github.com/tellwatt/tellwatt/recording"
)

const nginxConfig = `daemon off;
master_process off;
pid nginx.pid;
events {}
http {
  access_log off;
  client_body_temp_path body;
  proxy_temp_path proxy;
  fastcgi_temp_path fastcgi;
  uwsgi_temp_path uwsgi;
  scgi_temp_path scgi;
  server {
    listen 127.0.0.1:%s ssl;
    ssl_certificate %[2]q;
    ssl_certificate_key %[2]q;
    %s
  }
}
`

// startNginx proxies to upstream with TLS and the manual's location block. It returns the proxy's URL
// and a client that trusts it and keeps cookies.
func startNginx(t *testing.T, upstream string) (string, *http.Client) {
	manual := testenv.Must(os.ReadFile(filepath.Join(testenv.Root(t), "docs", "install.md")))
	location := strings.Replace(string(regexp.MustCompile(`(?s)location / \{.*?\}`).Find(manual)), "http://127.0.0.1:8470", upstream, 1)
	files, certificate := createCertificate(t)
	directory, port := t.TempDir(), testenv.FreePort(t)
	path := writeFile(t, directory, "nginx.conf", fmt.Appendf(nil, nginxConfig, port, files.Certificate, location))
	address := testenv.Serve(t, port, "nginx", "-p", directory, "-e", "stderr", "-c", path)
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(certificate)
	client := &http.Client{Jar: testenv.Must(cookiejar.New(nil)), Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}}}
	t.Cleanup(client.CloseIdleConnections)
	return "https://" + address, client
}

func TestSignInAndLivePagesBehindNginx(t *testing.T) {
	testenv.SkipUnlessLong(t)
	t.Parallel()
	s := st.Start(t, st.Config(t))
	s.AddArmed(arm)
	base, client := startNginx(t, s.URL)
	// send returns the path after redirects, and the body. Like an older browser, it sends Origin but
	// no Sec-Fetch-Site, so the server compares Origin with the Host that nginx passes on.
	send := func(route, body string, headers ...string) (string, string) {
		t.Helper()
		method, path, _ := strings.Cut(route, " ")
		request := testenv.Must(http.NewRequestWithContext(t.Context(), method, base+path, strings.NewReader(body)))
		request.Header.Set("Origin", base)
		request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
		for i := 0; i < len(headers); i += 2 {
			request.Header.Set(headers[i], headers[i+1])
		}
		response, err := client.Do(request)
		testenv.Check(t, err)
		defer response.Body.Close()
		text := string(testenv.Must(io.ReadAll(response.Body)))
		if response.StatusCode >= http.StatusMultipleChoices || !strings.HasPrefix(response.Request.URL.String(), base) {
			t.Fatalf("%s ended at %s with %s: %.300s", route, response.Request.URL, response.Status, text)
		}
		return response.Request.URL.Path, text
	}

	if path, _ := send("GET /machines/arm", ""); path != "/sign-in" {
		t.Fatalf("without a session, the page is %s", path)
	}
	if path, _ := send("POST /sign-in", url.Values{"token": {s.Token}, "next": {"/machines/arm"}}.Encode()); path != "/machines/arm" {
		t.Fatalf("after signing in, the page is %s", path)
	}
	if _, script := send("GET /assets/live.js", ""); !strings.Contains(script, "Tellwatt-Update") {
		t.Errorf("the script is %.100q", script)
	}
	// The script polls the page with this header.
	run := st.Cycles(t, 2, 3, 3)
	s.Begin("arm", recording.Header{Layout: run.Layout})
	s.Push("arm", run.Samples)
	testenv.WaitUntil(t, "the alert on the live page", func() bool {
		_, page := send("GET /machines/arm", "", "Tellwatt-Update", "1")
		return strings.Contains(page, "/alerts/")
	})
	// nginx refuses a body over 1 MB by default.
	send("POST /api/v1/jobs?name=large.gcode", "G28\n"+strings.Repeat("G1 X10 E1\nG1 X20 E2\n", 100_000), "Authorization", "Bearer "+s.Token, "Content-Type", "application/octet-stream")
	send("POST /sign-out", "")
	if path, _ := send("GET /machines/arm", ""); path != "/sign-in" {
		t.Errorf("after signing out, the page is %s", path)
	}
}
