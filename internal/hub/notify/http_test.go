package notify

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"reflect"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	webhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/tellwatt/tellwatt/detect"
	"github.com/tellwatt/tellwatt/internal/domain"
	"github.com/tellwatt/tellwatt/internal/testenv"
)

type receivedRequest struct {
	*http.Request
	body []byte
}

// startHTTPServer responds with the status, and returns its host and the requests that it gets.
func startHTTPServer(t *testing.T, status int, header http.Header) (string, chan receivedRequest) {
	requests := make(chan receivedRequest, 8)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		requests <- receivedRequest{r, testenv.Must(io.ReadAll(r.Body))}
		for key := range header {
			w.Header().Set(key, header.Get(key))
		}
		w.WriteHeader(status)
	}))
	t.Cleanup(server.Close)
	return server.Listener.Addr().String(), requests
}

func capturePost[Body any](t *testing.T, url string, message domain.Message) (Body, receivedRequest) {
	t.Helper()
	host, requests := startHTTPServer(t, http.StatusOK, nil)
	sendMessage(t, strings.Replace(url, "HOST", host, 1), message)
	sendRequest := <-requests
	var body Body
	if err := json.Unmarshal(sendRequest.body, &body); err != nil {
		t.Fatal(err)
	}
	return body, sendRequest
}

func TestWebhookCarriesTheWholeMessageSigned(t *testing.T) {
	verifier := testenv.Must(webhooks.NewWebhook("whsec_fn5+Pz8/"))
	for _, key := range []string{"whsec_fn5+Pz8/", "~~~???"} {
		got, sendRequest := capturePost[domain.Message](t, "http://HOST/hook?a=1#secret="+key, newAlertMessage(specialCharacterName))
		if err := verifier.Verify(sendRequest.body, sendRequest.Header); err != nil {
			t.Errorf("%s: %v", key, err)
		}
		if !reflect.DeepEqual(got, newAlertMessage(specialCharacterName)) || sendRequest.RequestURI != "/hook?a=1" || sendRequest.Header.Get("webhook-id") != "a1" {
			t.Errorf("%s got %s", sendRequest.RequestURI, sendRequest.body)
		}
	}
}

func TestStatusDecidesOnRetry(t *testing.T) {
	for status, expected := range map[int]bool{302: false, 400: false, 404: false, 408: true, 429: true, 503: true} {
		host, requests := startHTTPServer(t, status, http.Header{"Retry-After": {"7"}, "Location": {"/elsewhere"}})
		err := testenv.Must(Open("http://"+host)).Send(t.Context(), newAlertMessage("mk4"))
		if retryDelay, got := ClassifyError(err); err == nil || got != expected || expected && retryDelay != 7*time.Second || len(requests) != 1 {
			t.Errorf("%d: retry %v after %v, %d requests: %v", status, got, retryDelay, len(requests), err)
		}
	}
	for value, expected := range map[string]time.Duration{"1e99": maxRetryDelay, "NaN": 0, "-3": 0, "0.5": time.Second / 2, "Fri, 01 Jan 2100 00:00:00 GMT": maxRetryDelay} {
		if got, _ := ClassifyError(&deliveryError{retryDelay: parseRetryAfter(value)}); got != expected {
			t.Errorf("Retry-After %s gives %v", value, got)
		}
	}
}

func TestWebhookPayloadIsStable(t *testing.T) {
	const expected = `{"id":"a1","kind":"alert","time":"2026-06-26T07:21:50Z","machine_id":"m1","machine":"mk4","run":"r1",` +
		`"title":"mk4: bed","text":"The bed of mk4 is 2 °C hotter.","link":"http://127.0.0.1/alerts/a1",` +
		`"alert":{"id":"a1","time":9,"since":5,"cause":"bed","size":2.1,"unit":"°C","line":14,"layer":2,"cycle":3,"place":[1,2,3],"claimed":true,"message":"Hot."}}`
	message := newAlertMessage("mk4")
	message.Alert = &detect.Alert{
		ID: "a1", Time: 9, Since: 5, Cause: detect.Bed, Size: 2.1, Unit: "°C", Line: 14, Layer: 2, Cycle: 3, Place: &detect.Point{1, 2, 3}, Claimed: true, Message: "Hot.",
	}
	if _, sendRequest := capturePost[domain.Message](t, "http://HOST/hook", message); string(sendRequest.body) != expected {
		t.Errorf("got      %s\nexpected %s", sendRequest.body, expected)
	}
}

func TestDiscordRetryAfterUnitFollowsTheAPIVersion(t *testing.T) {
	host, _ := startHTTPServer(t, http.StatusTooManyRequests, http.Header{"Retry-After": {"1800"}})
	for path, expected := range map[string]time.Duration{"/api": 1800 * time.Millisecond, "/api/v6": 1800 * time.Millisecond, "/api/v10": 1800 * time.Second} {
		err := testenv.Must(Open("discord+http://"+host+path+"/webhooks/1000/TOKEN")).Send(t.Context(), newAlertMessage("mk4"))
		if delay, isRetryable := ClassifyError(err); delay != expected || !isRetryable {
			t.Errorf("%s: got %v, expected %v", path, delay, expected)
		}
	}
}

func TestNtfy(t *testing.T) {
	got, sendRequest := capturePost[ntfyMessage](t, "ntfy+http://tk_1@HOST/push/farm", newAlertMessage("mk4"))
	expected := ntfyMessage{"farm", "mk4: bed", "The bed of mk4 is 2 °C hotter.", 5, "http://127.0.0.1/alerts/a1"}
	if user, password, _ := sendRequest.BasicAuth(); got != expected || sendRequest.RequestURI != "/push/" || user != "" || password != "tk_1" {
		t.Errorf("%s got %+v from %s:%s", sendRequest.RequestURI, got, user, password)
	}
}

func TestChatKeepsNamesAsText(t *testing.T) {
	telegram, toTelegram := capturePost[telegramMessage](t, "telegram+http://12:key@HOST?chat=-34", newAlertMessage(specialCharacterName))
	if toTelegram.RequestURI != "/bot12:key/sendMessage" || telegram.Chat != "-34" || telegram.Silent {
		t.Errorf("%s got %+v", toTelegram.RequestURI, telegram)
	}
	discord, toDiscord := capturePost[discordMessage](t, "discord+http://HOST/api/webhooks/1/key", newAlertMessage(specialCharacterName))
	if toDiscord.RequestURI != "/api/webhooks/1/key?wait=true" || !strings.Contains(string(toDiscord.body), `"allowed_mentions":{"parse":[]}`) {
		t.Errorf("%s got %s", toDiscord.RequestURI, toDiscord.body)
	}
	if !strings.HasPrefix(toDiscord.UserAgent(), "DiscordBot (") {
		t.Errorf("Discord was called by %q", toDiscord.UserAgent())
	}
	slack, _ := capturePost[slackMessage](t, "slack+http://HOST/services/key", newAlertMessage(specialCharacterName))
	for text, expected := range map[string]string{telegram.Text: "<!here> *b*", discord.Content: `\<!here\> \*b\* \[x\]`, slack.Text: "&lt;!here&gt;"} {
		if !strings.Contains(text, expected) || strings.Contains(text, "@everyone") || strings.ContainsAny(text, "\r\x1b\u202e") ||
			strings.Count(text, "://") != 1 || !strings.HasSuffix(text, "\nhttp://127.0.0.1/alerts/a1") {
			t.Errorf("%q", text)
		}
	}
}

func TestTelegramFollowsAGroupToItsNewID(t *testing.T) {
	const migratedChatID = "-1001234567890"
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !strings.Contains(string(testenv.Must(io.ReadAll(r.Body))), `"chat_id":"`+migratedChatID+`"`) {
			http.Error(w, `{"ok":false,"error_code":400,"parameters":{"migrate_to_chat_id":`+migratedChatID+`}}`, http.StatusBadRequest)
		}
	}))
	defer server.Close()
	sendMessage(t, "telegram+http://12:key@"+server.Listener.Addr().String()+"?chat=-34", newAlertMessage("mk4"))
}

func TestLongTextIsTruncated(t *testing.T) {
	const ntfyMaxBody = 8192
	if _, sendRequest := capturePost[ntfyMessage](t, "ntfy+http://HOST/farm", newAlertMessage(strings.Repeat("<", 5000))); len(sendRequest.body) > ntfyMaxBody {
		t.Errorf("ntfy got %d bytes", len(sendRequest.body))
	}
	got, _ := capturePost[discordMessage](t, "discord+http://HOST/key", newAlertMessage(strings.Repeat("**é", 5000)))
	if len(got.Content) > discordMaxContent || strings.ContainsRune(got.Content, utf8.RuneError) || !strings.HasSuffix(got.Content, "/alerts/a1") {
		t.Errorf("%d bytes: %s", len(got.Content), got.Content)
	}
}

func TestNoticesAreSilentAndClearedIsNotSentToChat(t *testing.T) {
	notice := domain.Message{Kind: domain.MessageNotice, Title: "paused"}
	ntfy, _ := capturePost[ntfyMessage](t, "ntfy+http://HOST/farm", notice)
	telegram, _ := capturePost[telegramMessage](t, "telegram+http://1:key@HOST?chat=1", notice)
	discord, _ := capturePost[discordMessage](t, "discord+http://HOST/key", notice)
	if ntfy.Priority != ntfySilent || !telegram.Silent || discord.Flags&discordSilent == 0 {
		t.Errorf("%+v %+v %+v", ntfy, telegram, discord)
	}
	host, requests := startHTTPServer(t, http.StatusOK, nil)
	sendMessage(t, "slack+http://"+host+"/key", domain.Message{Kind: domain.MessageCleared})
	if len(requests) != 0 {
		t.Error("a cleared message was sent to a chat")
	}
}

func TestHeartbeat(t *testing.T) {
	for status, fails := range map[int]bool{200: false, 404: true} {
		host, requests := startHTTPServer(t, status, nil)
		err := SendHeartbeat(t.Context(), testenv.Must(domain.ParseSecretURL("http://"+host+"/"+secret)))
		if got := <-requests; got.Method != http.MethodGet || got.RequestURI != "/"+secret || (err != nil) != fails {
			t.Errorf("%d: %s %s: %v", status, got.Method, got.RequestURI, err)
		}
		if fails && strings.Contains(err.Error(), secret) {
			t.Errorf("the error shows the secret: %v", err)
		}
	}
}
