package web_test

import (
	"bytes"
	"io"
	"mime/multipart"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"regexp"
	"strings"
	"testing"

	"github.com/tellwatt/tellwatt/internal/testenv"
)

// formClient simulates a browser without script.
type formClient struct {
	t       testing.TB
	base    string
	client  *http.Client
	referer string
}

type httpResponse struct {
	status     int
	path, body string
	header     http.Header
}

func signInClient(t testing.TB, base, token string) formClient {
	jar, err := cookiejar.New(nil)
	testenv.Check(t, err)
	v := formClient{t: t, base: base, client: &http.Client{Jar: jar}}
	v.post("/sign-in", url.Values{"token": {token}}).expectResponse(t, http.StatusOK, "Sign out")
	return v
}

// from returns a client whose requests come from the page at path.
func (v formClient) from(path string) formClient {
	v.referer = v.base + path
	return v
}

func (v formClient) send(method, path, contentType string, body io.Reader) httpResponse {
	v.t.Helper()
	request, err := http.NewRequestWithContext(v.t.Context(), method, v.base+path, body)
	testenv.Check(v.t, err)
	request.Header.Set("Content-Type", contentType)
	if v.referer != "" {
		request.Header.Set("Referer", v.referer)
	}
	response, err := v.client.Do(request)
	testenv.Check(v.t, err)
	defer response.Body.Close()
	content, err := io.ReadAll(response.Body)
	testenv.Check(v.t, err)
	return httpResponse{response.StatusCode, strings.TrimPrefix(response.Request.URL.String(), v.base), string(content), response.Header}
}

func (v formClient) get(path string) httpResponse { return v.send(http.MethodGet, path, "", nil) }

func (v formClient) post(path string, form url.Values) httpResponse {
	return v.send(http.MethodPost, path, "application/x-www-form-urlencoded", strings.NewReader(form.Encode()))
}

func (v formClient) upload(path, name string, content io.Reader) httpResponse {
	var body bytes.Buffer
	form := multipart.NewWriter(&body)
	file, err := form.CreateFormFile("file", name)
	testenv.Check(v.t, err)
	_, err = io.Copy(file, content)
	testenv.Check(v.t, err)
	testenv.Check(v.t, form.Close())
	return v.send(http.MethodPost, path, form.FormDataContentType(), &body)
}

func (r httpResponse) expectResponse(t testing.TB, status int, text string) {
	t.Helper()
	if r.status != status || !strings.Contains(r.body, text) {
		t.Fatalf("%s: expected %d and %q, got %d:\n%s", r.path, status, text, r.status, r.body)
	}
}

var linkPattern = regexp.MustCompile(`(?:href|src)="([^"#]*)"`)

// crawl gets every page and file that can be reached from the overview.
func (v formClient) crawl() map[string]httpResponse {
	seen := map[string]httpResponse{}
	for queue := []string{"/"}; len(queue) > 0; queue = queue[1:] {
		path := queue[0]
		if _, known := seen[path]; known {
			continue
		}
		if !strings.HasPrefix(path, "/") || strings.HasPrefix(path, "//") {
			v.t.Fatalf("a page links to the external URL %q", path)
		}
		seen[path] = v.get(path)
		for _, match := range linkPattern.FindAllStringSubmatch(seen[path].body, -1) {
			queue = append(queue, strings.ReplaceAll(match[1], "&amp;", "&"))
		}
	}
	return seen
}
