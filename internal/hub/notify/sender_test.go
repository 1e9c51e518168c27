//go:debug x509usefallbackroots=1

package notify

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/tellwatt/tellwatt/detect"
	"github.com/tellwatt/tellwatt/internal/domain"
	"github.com/tellwatt/tellwatt/internal/testenv"
)

const (
	secret = "S3CRET"
	// specialCharacterName holds what is special in each format.
	specialCharacterName = "@everyone <!here> *b* [x](http://127.0.0.1/) a|b=c\\ =?utf-8?q?x?=\r\nBcc: x@example.com\x1b\u202e"
)

// loopbackTLS is a server's configuration that the sinks trust for 127.0.0.1.
var loopbackTLS *tls.Config

func TestMain(m *testing.M) {
	server := httptest.NewTLSServer(nil)
	roots := x509.NewCertPool()
	roots.AddCert(server.Certificate())
	x509.SetFallbackRoots(roots)
	loopbackTLS = &tls.Config{Certificates: server.TLS.Certificates}
	server.Close()
	os.Exit(m.Run())
}

func newAlertMessage(machine string) domain.Message {
	return domain.Message{
		ID: "a1", Kind: domain.MessageAlert, Time: time.Unix(1782458510, 0).UTC(), MachineID: "m1", Machine: machine, Run: "r1",
		Title: machine + ": bed", Text: "The bed of " + machine + " is 2 °C hotter.", Link: "http://127.0.0.1/alerts/a1",
		Alert: &detect.Alert{Cause: detect.Bed, Size: 2.1, Unit: "°C"},
	}
}

func sendMessage(t *testing.T, url string, message domain.Message) {
	t.Helper()
	if err := testenv.Must(Open(url)).Send(t.Context(), message); err != nil {
		t.Fatal(err)
	}
}

func listen(t *testing.T) net.Listener {
	listener := testenv.Must(net.Listen("tcp", "127.0.0.1:0"))
	t.Cleanup(func() { listener.Close() })
	return listener
}

func serve(listener net.Listener, handle func(net.Conn)) string {
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go func() {
				defer conn.Close()
				handle(conn)
			}()
		}
	}()
	return listener.Addr().String()
}

// buildSecretURL puts the secret wherever the scheme's service has one.
func buildSecretURL(scheme, host string) string {
	family, _, _ := strings.Cut(scheme, "+")
	form := map[string]string{
		"http": "u:$@HOST/$?key=$#secret=$", "ntfy": ":$@HOST/$", "telegram": "1:$@HOST?chat=$", "discord": "HOST/1/$",
		"slack": "HOST/$", "smtp": "$:$@HOST?from=$@example.com&to=b@example.com", "mqtt": "$:$@HOST/$", "syslog": "$:$@HOST",
	}[strings.TrimSuffix(family, "s")]
	if scheme == "smtp+plain" {
		form = strings.TrimPrefix(form, "$:$@")
	}
	return scheme + "://" + strings.NewReplacer("$", secret, "HOST", host).Replace(form)
}

func TestNoSinkShowsASecretOrOutlivesItsContext(t *testing.T) {
	refusing := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, secret, http.StatusForbidden)
	}))
	defer refusing.Close()
	respondWith := func(greeting string) func(net.Conn) {
		return func(conn net.Conn) {
			fmt.Fprint(conn, greeting)
			_, _ = io.Copy(io.Discard, conn)
		}
	}
	peers := map[string]string{
		"refusing": refusing.Listener.Addr().String(),
		"echoing":  serve(listen(t), respondWith("554 "+secret+"\r\n")),
		"tls":      serve(tls.NewListener(listen(t), loopbackTLS), respondWith("554 "+secret+"\r\n")),
		"silent":   serve(listen(t), respondWith("")),
		"closing":  serve(listen(t), func(net.Conn) {}),
	}
	for scheme := range protocols {
		for peer, host := range peers {
			if scheme == "syslog" {
				host = listenUDP(t).LocalAddr().String()
			}
			sink := testenv.Must(Open(buildSecretURL(scheme, host)))
			ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
			err := sink.Send(ctx, newAlertMessage("mk4"))
			cancel()
			if err == nil && !strings.HasPrefix(scheme, "syslog") {
				t.Errorf("%s took a %s peer for a delivery", scheme, peer)
			}
			var shown bytes.Buffer
			slog.New(slog.NewJSONHandler(&shown, nil)).Info("", "sink", sink, "error", err)
			fmt.Fprintf(&shown, "%v %#v %+v %s", sink, sink, err, Redact(buildSecretURL(scheme, host)))
			if strings.Contains(shown.String(), secret) || !strings.Contains(shown.String(), host) {
				t.Errorf("%s with a %s peer shows %s", scheme, peer, &shown)
			}
		}
	}
}

func TestBadURLsAreRefusedWithoutBeingQuoted(t *testing.T) {
	for url, cause := range map[string]string{
		"ntfy://127.0.0.1/my.$":        "up to 64",
		"$":                            "scheme://host",
		"$://127.0.0.1":                "must start with",
		"https://u:$%zz@127.0.0.1":     "scheme://host",
		"https://127.0.0.1/#$":         "secret=",
		"http://[::1]/#secret=whsec_$": "base64",
		"ntfy://$":                     "topic",
		"telegram://1:$@127.0.0.1":     "chat",
		"discord://$":                  "whole webhook",
		"mqtt://$:12/3@127.0.0.1":      "%2F",
		"mqtt://$:12?3@127.0.0.1":      "unknown option",
		"mqtt://127.0.0.1/$/+":         "wildcard",
		"smtp://127.0.0.1?from=$&to=$": "e-mail addresses",
		"smtp+plain://u:$@127.0.0.1":   "only over TLS",
	} {
		url = strings.ReplaceAll(url, "$", secret)
		_, err := Open(url)
		if shown := fmt.Sprint(err, Redact(url)); !strings.Contains(shown, cause) || strings.Contains(strings.ToUpper(shown), secret) {
			t.Errorf("%s: %s", url, shown)
		}
	}
}

func TestPastedChatURLsAreRecognised(t *testing.T) {
	for url, expected := range map[string]string{
		" https://discord.com/api/webhooks/1/x\n": "discord://discord.com/…",
		"https://hooks.slack.com/services/T/B/x":  "slack://hooks.slack.com/…",
	} {
		if got := Redact(url); got != expected {
			t.Errorf("got %s, expected %s", got, expected)
		}
	}
}
