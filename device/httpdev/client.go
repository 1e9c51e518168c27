// Package httpdev is the HTTP client of the drivers.
package httpdev

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"strings"
	"time"

	"github.com/icholy/digest"

	"github.com/tellwatt/tellwatt/device"
)

const maxResponseBytes = 4 << 20

// Client talks to one device. It keeps cookies, uses no proxy and follows no redirect, so a secret
// goes only where the URL says. A request lasts as long as its context, which device.Device bounds.
type Client struct {
	// Header is sent with every request.
	Header http.Header
	base   string
	http   *http.Client
}

// StatusError is a response other than 2xx. It is a device.ErrUnauthorized for 401 and 403, and a
// device.ErrUnavailable for 502, 503 and 504.
type StatusError struct {
	Code int
	Path string
}

func (e *StatusError) Error() string {
	message := fmt.Sprintf("%s gave HTTP %d %s", e.Path, e.Code, http.StatusText(e.Code))
	if cause := e.Unwrap(); cause != nil {
		return cause.Error() + ": " + message
	}
	return message
}

func (e *StatusError) Unwrap() error {
	switch e.Code {
	case http.StatusUnauthorized, http.StatusForbidden:
		return device.ErrUnauthorized
	case http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout:
		return device.ErrUnavailable
	}
	return nil
}

// IsStatus reports whether err is a response with the given status code.
func IsStatus(err error, code int) bool {
	status, ok := errors.AsType[*StatusError](err)
	return ok && status.Code == code
}

// Defaults are what a driver assumes where the URL is silent.
type Defaults struct {
	// Port is the port without TLS, 80 if zero. With TLS it is 443.
	Port int
	TLS  bool
	// Prefix goes before every path. Pass the address's path for a host behind a reverse proxy.
	Prefix string
}

// New returns a client for the address. It reads the options tls and fingerprint.
func New(address *device.Address, defaults Defaults) *Client {
	transport := &http.Transport{
		DialContext: device.DialContext, TLSClientConfig: address.TLS(defaults.TLS),
		MaxResponseHeaderBytes: 64 << 10, IdleConnTimeout: idleTimeout,
	}
	base := url.URL{Scheme: "http", Host: address.HostPort(cmp.Or(defaults.Port, 80)), Path: strings.TrimSuffix(defaults.Prefix, "/")}
	if transport.TLSClientConfig != nil {
		base.Scheme, base.Host = "https", address.HostPort(443)
	}
	jar, _ := cookiejar.New(nil) // It cannot fail.
	return &Client{Header: http.Header{}, base: base.String(), http: &http.Client{
		Transport:     transport,
		Jar:           jar,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
}

const idleTimeout = time.Minute

// UseBasic sends a password with every request.
func (c *Client) UseBasic(user, password string) {
	(&http.Request{Header: c.Header}).SetBasicAuth(user, password)
}

// UseDigest responds to digest challenges.
func (c *Client) UseDigest(user, password string) {
	// The jar goes below the digest, so that a challenge's cookies are kept and none is sent twice.
	c.http.Transport = &digest.Transport{Username: user, Password: password, Transport: cookieTransport{c.http.Transport, c.http.Jar}}
	c.http.Jar = nil
}

type cookieTransport struct {
	next http.RoundTripper
	jar  http.CookieJar
}

func (t cookieTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	request = request.Clone(request.Context())
	for _, cookie := range t.jar.Cookies(request.URL) {
		request.AddCookie(cookie)
	}
	response, err := t.next.RoundTrip(request)
	if err == nil {
		t.jar.SetCookies(request.URL, response.Cookies())
	}
	return response, err
}

// Open sends a request and returns the body of a 2xx response. The path is escaped already, and may
// have a query. An empty content type means no body.
func (c *Client) Open(ctx context.Context, method, path, contentType, body string) (io.ReadCloser, error) {
	// The query may hold a password.
	redacted, _, _ := strings.Cut(path, "?")
	request, err := http.NewRequestWithContext(ctx, method, c.base+path, strings.NewReader(body))
	if err != nil {
		return nil, fmt.Errorf("%q is not a usable path", redacted)
	}
	request.Header = c.Header.Clone()
	if contentType != "" {
		request.Header.Set("Content-Type", contentType)
	}
	response, err := c.http.Do(request)
	if err != nil {
		return nil, wrapRequestError(err)
	}
	if response.StatusCode/100 != 2 {
		response.Body.Close()
		return nil, &StatusError{response.StatusCode, redacted}
	}
	return response.Body, nil
}

// wrapRequestError drops the URL from a request's error, and says how to trust a device's own certificate.
func wrapRequestError(err error) error {
	if wrapper, ok := errors.AsType[*url.Error](err); ok {
		err = wrapper.Err
	}
	if errors.Is(err, digest.ErrNoChallenge) {
		return device.ErrUnauthorized
	}
	return device.ExplainTLS(err)
}

// Do sends a request as Open does, and returns the response, which may be up to 4 MiB long.
func (c *Client) Do(ctx context.Context, method, path, contentType, body string) ([]byte, error) {
	reader, err := c.Open(ctx, method, path, contentType, body)
	if err != nil {
		return nil, err
	}
	defer reader.Close()
	responseBody, err := io.ReadAll(io.LimitReader(reader, maxResponseBytes+1))
	if len(responseBody) > maxResponseBytes {
		return nil, device.NewMalformedError("it is longer than %d MiB", maxResponseBytes>>20)
	}
	return responseBody, err
}

// Get fetches a path and decodes its JSON. Anything else is a device.ErrMalformedResponse.
func Get[T any](ctx context.Context, c *Client, path string) (T, error) {
	var value T
	responseBody, err := c.Do(ctx, http.MethodGet, path, "", "")
	if err != nil {
		return value, err
	}
	if err := json.Unmarshal(responseBody, &value); err != nil {
		return value, device.NewMalformedError("%w", err)
	}
	return value, nil
}

// EscapePath escapes a file's path for a URL, and keeps its slashes.
func EscapePath(path string) string { return (&url.URL{Path: path}).EscapedPath() }
