package notify

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/tidwall/gjson"
)

const (
	maxResponseBytes = 64 << 10
	maxRetryDelay    = time.Hour

	userAgent = "tellwatt"
)

// A redirect would lead to a host that the user did not name, and turn a POST into an empty GET.
var client = &http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}

// toHTTPURL returns the address behind a service's URL: HTTPS, unless the scheme ends in "http".
func toHTTPURL(address *url.URL) *url.URL {
	web := *address
	web.Scheme, web.Fragment = "https", ""
	if strings.HasSuffix(address.Scheme, "http") {
		web.Scheme = "http"
	}
	return &web
}

func postJSON[Body any](ctx context.Context, address *url.URL, agent string, body Body) error {
	data, err := encodeJSON(body)
	if err != nil {
		return err
	}
	return sendRequest(ctx, http.MethodPost, address, http.Header{"Content-Type": {"application/json"}, "User-Agent": {agent}}, data)
}

func encodeJSON[Body any](body Body) ([]byte, error) {
	data, err := json.Marshal(body)
	if err != nil {
		return nil, &deliveryError{reason: err.Error(), isPermanent: true}
	}
	return data, nil
}

func sendRequest(ctx context.Context, method string, address *url.URL, header http.Header, body []byte) error {
	req, err := http.NewRequestWithContext(ctx, method, address.String(), bytes.NewReader(body))
	if err != nil {
		return err
	}
	req.Header = header
	req.Header.Set("User-Agent", cmp.Or(header.Get("User-Agent"), userAgent))
	response, err := client.Do(req)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	// The status decides, even if the rest is cut off.
	content, _ := io.ReadAll(io.LimitReader(response.Body, maxResponseBytes))
	return checkResponse(response, content)
}

func checkResponse(response *http.Response, content []byte) error {
	code := response.StatusCode
	reason := fmt.Sprintf("HTTP %d %s", code, http.StatusText(code))
	switch {
	case code/100 == 2:
		return nil
	case code/100 == 3:
		return &deliveryError{reason: reason + "; redirects are not followed, so give the final URL", isPermanent: true}
	case code/100 == 4 && code != http.StatusRequestTimeout && code != http.StatusTooEarly && code != http.StatusTooManyRequests:
		return &deliveryError{
			reason: reason + "; check the URL's token, and its chat, topic or path", isPermanent: true,
			migratedChatID: gjson.GetBytes(content, "parameters.migrate_to_chat_id").Int(),
		}
	}
	return &deliveryError{reason: reason, status: code, retryDelay: parseRetryAfter(response.Header.Get("Retry-After"))}
}

func parseRetryAfter(value string) time.Duration {
	var retryDelay time.Duration
	if seconds, err := strconv.ParseFloat(value, 64); err == nil && seconds > 0 {
		retryDelay = time.Duration(min(seconds, 1e9) * float64(time.Second))
	} else if date, err := http.ParseTime(value); err == nil {
		retryDelay = time.Until(date)
	}
	return max(retryDelay, 0)
}
