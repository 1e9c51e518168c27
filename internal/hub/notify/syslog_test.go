package notify

import (
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"os"
	"testing"

	"github.com/tellwatt/tellwatt/internal/testenv"
)

func listenUDP(t *testing.T) net.PacketConn {
	conn := testenv.Must(net.ListenPacket("udp", "127.0.0.1:0"))
	t.Cleanup(func() { conn.Close() })
	return conn
}

func TestSyslogEscapesAndFramesCEF(t *testing.T) {
	message := newAlertMessage("a|b=c\\\nd")
	record := "<26>1 2026-06-26T07:21:50.000Z " + testenv.Must(os.Hostname()) + ` tellwatt - - - CEF:0|tellwatt|tellwatt|1|alert:bed|a\|b=c\\ d: bed|9|` +
		`rt=1782458510000 externalId=a1 cs1Label=machine cs1=a|b\=c\\ d cs2Label=run cs2=r1 cfp1Label=size cfp1=2.1 cs3Label=unit cs3=°C ` +
		`request=http://127.0.0.1/alerts/a1 msg=The bed of a|b\=c\\\nd is 2 °C hotter.`

	streams := make(chan []byte, 1)
	read := func(conn net.Conn) { streams <- testenv.Must(io.ReadAll(conn)) }
	for url, expected := range map[string]string{
		"syslog+tcp://" + serve(listen(t), read):                               record + "\n",
		"syslog+tls://" + serve(tls.NewListener(listen(t), loopbackTLS), read): fmt.Sprint(len(record), " ", record),
	} {
		sendMessage(t, url, message)
		if got := string(<-streams); got != expected {
			t.Errorf("%s:\n got %q\nwant %q", url, got, expected)
		}
	}

	udp, packet := listenUDP(t), make([]byte, 4096)
	sendMessage(t, "syslog://"+udp.LocalAddr().String(), message)
	if size, _, err := udp.ReadFrom(packet); err != nil || string(packet[:size]) != record {
		t.Errorf("got %q, %v", packet[:size], err)
	}
}
