package notify

import (
	"bytes"
	"crypto/tls"
	"encoding/base64"
	"fmt"
	"io"
	"mime"
	"mime/quotedprintable"
	"net"
	"net/mail"
	"net/textproto"
	"strings"
	"testing"

	"github.com/tellwatt/tellwatt/internal/testenv"
)

const envelope = "?from=tellwatt@example.com&to=a+farm@example.com,b@example.com"

// mailServer closes the connection as soon as it has accepted a message, as some servers do.
type mailServer struct {
	startTLS bool
	// replies replaces the answer to a command.
	replies map[string]string
	heard   chan string
	letters chan []byte
}

func (s *mailServer) start(listener net.Listener) string {
	s.heard, s.letters = make(chan string, 32), make(chan []byte, 1)
	return serve(listener, func(conn net.Conn) {
		fmt.Fprint(conn, "220 ready\r\n")
		s.handleSession(conn)
	})
}

func (s *mailServer) handleSession(conn net.Conn) {
	text := textproto.NewConn(conn)
	for line, err := text.ReadLine(); err == nil; line, err = text.ReadLine() {
		s.heard <- line
		verb, _, _ := strings.Cut(line, " ")
		response := "250 ok"
		switch {
		case s.replies[verb] != "":
			response = s.replies[verb]
		case verb == "EHLO" && s.startTLS:
			response = "250-hello\r\n250-STARTTLS\r\n250 AUTH PLAIN"
		case verb == "EHLO":
			response = "250-hello\r\n250 AUTH PLAIN"
		case verb == "AUTH":
			response = "235 welcome"
		case verb == "STARTTLS":
			fmt.Fprint(conn, "220 go on\r\n")
			s.handleSession(tls.Server(conn, loopbackTLS))
			return
		case verb == "DATA":
			fmt.Fprint(conn, "354 go on\r\n")
			s.letters <- testenv.Must(text.ReadDotBytes())
			fmt.Fprint(conn, "250 queued\r\n")
			return
		}
		fmt.Fprint(conn, response+"\r\n")
	}
}

func (s *mailServer) transcript() string {
	var heard strings.Builder
	for len(s.heard) > 0 {
		heard.WriteString(<-s.heard + "\n")
	}
	return heard.String()
}

func TestMailIsDeliveredWithNamesAsText(t *testing.T) {
	for _, prefix := range []string{"smtp://me:p%2Fw@", "smtps://me:p%2Fw@", "smtp+plain://"} {
		server, listener := &mailServer{startTLS: true}, listen(t)
		if strings.HasPrefix(prefix, "smtps") {
			listener = tls.NewListener(listener, loopbackTLS)
		}
		sendMessage(t, prefix+server.start(listener)+envelope, newAlertMessage(specialCharacterName))
		heard, login := server.transcript(), base64.StdEncoding.EncodeToString([]byte("\x00me\x00p/w"))
		if strings.Count(heard, "RCPT") != 2 || !strings.Contains(heard, "<a+farm@example.com>") || strings.Contains(heard, login) != strings.Contains(prefix, "@") {
			t.Errorf("%s: %s", prefix, heard)
		}
		email := testenv.Must(mail.ReadMessage(bytes.NewReader(<-server.letters)))
		subject := testenv.Must(new(mime.WordDecoder).DecodeHeader(email.Header.Get("Subject")))
		if email.Header.Get("Bcc") != "" || !strings.HasSuffix(subject, "?utf-8?q?x?= Bcc: x@example.com : bed") {
			t.Errorf("%s: %q", prefix, email.Header)
		}
		if body := testenv.Must(io.ReadAll(quotedprintable.NewReader(email.Body))); !bytes.Contains(body, []byte("is 2 °C hotter.")) {
			t.Errorf("%s: %s", prefix, body)
		}
	}
}

func TestMailRefusals(t *testing.T) {
	for _, test := range []struct {
		verb, response, cause string
		retry                 bool
	}{
		{"AUTH", "535 " + secret, "SMTP 535", false},
		{"RCPT", "550 " + secret, "SMTP 550", false},
		{"RCPT", "451 " + secret, "SMTP 451", true},
		{"EHLO", "250-hello\r\n250 AUTH PLAIN", "no STARTTLS", false},
	} {
		server := &mailServer{startTLS: true, replies: map[string]string{test.verb: test.response}}
		err := testenv.Must(Open("smtp://me:"+secret+"@"+server.start(listen(t))+envelope)).Send(t.Context(), newAlertMessage("mk4"))
		if _, retry := ClassifyError(err); retry != test.retry || !strings.Contains(fmt.Sprint(err), test.cause) || strings.Contains(fmt.Sprint(err), secret) {
			t.Errorf("%s: retry %v: %v", test.response, retry, err)
		}
		if test.verb == "EHLO" && strings.Contains(server.transcript(), "AUTH") {
			t.Error("the password went out unencrypted")
		}
	}
}
