package notify

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"net"
	"net/textproto"
	"net/url"
	"strings"

	"github.com/wneessen/go-mail"

	"github.com/tellwatt/tellwatt/internal/domain"
)

type mailer struct {
	address *url.URL
	from    string
	to      []string
}

func openMail(address *url.URL) (sendFunc, error) {
	query, err := parseOptions(address, "from", "to")
	if err != nil {
		return nil, err
	}
	if address.Scheme == "smtp+plain" && address.User != nil {
		return nil, errors.New("a password is sent only over TLS; use smtp or smtps")
	}
	sink := mailer{address, query.Get("from"), strings.Split(strings.Join(query["to"], ","), ",")}
	if _, err := sink.composeEmail(domain.Message{}); err != nil {
		return nil, errors.New("it needs e-mail addresses, as in ?from=tellwatt@example.com&to=me@example.com")
	}
	return sink.send, nil
}

func (s mailer) composeEmail(m domain.Message) (*mail.Msg, error) {
	email := mail.NewMsg(mail.WithNoDefaultUserAgent())
	email.Subject("[tellwatt] " + escapeEncodedWords(m.Title))
	email.SetDateWithValue(m.Time)
	email.SetMessageIDWithValue(fmt.Sprintf("%.16x@tellwatt.invalid", sha256.Sum256([]byte(m.ID))))
	email.SetGenHeader("Auto-Submitted", "auto-generated")
	email.SetBodyString(mail.TypeTextPlain, joinLines(m.Title, "", m.Text, "", m.Link))
	return email, errors.Join(email.From(s.from), email.To(s.to...))
}

func (s mailer) clientOptions(conn net.Conn) []mail.Option {
	settings := []mail.Option{mail.WithDialContextFunc(func(context.Context, string, string) (net.Conn, error) { return conn, nil })}
	auth := mail.SMTPAuthAutoDiscover
	if s.address.Scheme != "smtp" {
		// There is no STARTTLS, so discovery would take even an smtps connection for unencrypted.
		settings, auth = append(settings, mail.WithTLSPolicy(mail.NoTLS)), mail.SMTPAuthPlain
	}
	if user := s.address.User; user != nil {
		password, _ := user.Password()
		settings = append(settings, mail.WithSMTPAuth(auth), mail.WithUsername(user.Username()), mail.WithPassword(password))
	}
	return settings
}

func (s mailer) send(ctx context.Context, message domain.Message) error {
	email, err := s.composeEmail(sanitizeMessage(message))
	if err != nil {
		return err
	}
	conn, err := dial(ctx, s.address)
	if err != nil {
		return err
	}
	client, err := mail.NewClient(s.address.Hostname(), s.clientOptions(conn)...)
	if err != nil {
		return err
	}
	// An error during QUIT must not cause a delivered message to be sent again.
	if err := client.DialAndSendWithContext(ctx, email); err != nil && !email.IsDelivered() {
		return classifyMailError(err)
	}
	return nil
}

func classifyMailError(err error) error {
	newSMTPError := func(code int, what string) error {
		return &deliveryError{reason: fmt.Sprintf("SMTP %d: the server refused %s", code, what), isPermanent: code >= 500}
	}
	if sendErr, ok := errors.AsType[*mail.SendError](err); ok && sendErr.ErrorCode() != 0 {
		return newSMTPError(sendErr.ErrorCode(), "the sender, a recipient or the message")
	}
	if response, ok := errors.AsType[*textproto.Error](err); ok {
		return newSMTPError(response.Code, "the connection or the password")
	}
	// The library has no error value for this.
	if strings.Contains(err.Error(), "does not support STARTTLS") {
		return &deliveryError{reason: "the server offers no STARTTLS; use smtps, or smtp+plain for a local relay", isPermanent: true}
	}
	return err
}
