package notify

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net/url"
	"os"
	"strconv"
	"strings"

	"github.com/tellwatt/tellwatt/internal/domain"
)

const facilityDaemon = 3

type severity struct{ syslog, cef int }

var (
	severities      = map[domain.MessageKind]severity{domain.MessageAlert: {2, 9}, domain.MessageBlind: {4, 6}, domain.MessagePause: {4, 6}, domain.MessageUnchecked: {4, 6}}
	defaultSeverity = severity{6, 2}
)

func openSyslog(address *url.URL) (sendFunc, error) {
	if _, err := parseOptions(address); err != nil {
		return nil, err
	}
	return func(ctx context.Context, message domain.Message) error {
		conn, err := dial(ctx, address)
		if err != nil {
			return err
		}
		defer conn.Close()
		record := formatSyslogRecord(sanitizeMessage(message))
		switch address.Scheme {
		case "syslog+tcp": // RFC 6587, 3.4.2
			record += "\n"
		case "syslog+tls": // RFC 5425, 4.3
			record = fmt.Sprintf("%d %s", len(record), record)
		}
		_, err = io.WriteString(conn, record)
		return err
	}, nil
}

// formatSyslogRecord is an RFC 5424 record that holds one event in Common Event Format.
func formatSyslogRecord(m domain.Message) string {
	level := cmp.Or(severities[m.Kind], defaultSeverity)
	host, _ := os.Hostname()
	class := string(m.Kind)
	if m.Alert != nil {
		class += ":" + string(m.Alert.Cause)
	}
	header := strings.NewReplacer(`\`, `\\`, "|", `\|`)
	return fmt.Sprintf("<%d>1 %s %s tellwatt - - - CEF:0|tellwatt|tellwatt|1|%s|%s|%d|%s",
		facilityDaemon*8+level.syslog, m.Time.UTC().Format("2006-01-02T15:04:05.000Z"), cmp.Or(host, "-"),
		header.Replace(class), header.Replace(m.Title), level.cef, formatCEFExtension(m))
}

func formatCEFExtension(m domain.Message) string {
	escaper := strings.NewReplacer(`\`, `\\`, "=", `\=`, "\n", `\n`)
	var fields []string
	add := func(key, label, value string) {
		if value == "" {
			return
		}
		if label != "" {
			fields = append(fields, key+"Label="+label)
		}
		fields = append(fields, key+"="+escaper.Replace(replaceControlCharacters(value)))
	}
	add("rt", "", strconv.FormatInt(m.Time.UnixMilli(), 10))
	add("externalId", "", m.ID)
	add("cs1", "machine", m.Machine)
	add("cs2", "run", truncateText(m.Run, maxTitleBytes))
	if m.Alert != nil {
		add("cfp1", "size", strconv.FormatFloat(m.Alert.Size, 'f', -1, 32))
		add("cs3", "unit", m.Alert.Unit)
	}
	add("request", "", m.Link)
	add("msg", "", m.Text)
	return strings.Join(fields, " ")
}
