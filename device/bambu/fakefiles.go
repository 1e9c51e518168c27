package bambu

import (
	"bufio"
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"strings"
)

// serveFiles is as much FTP as fetching the job needs.
func (p *fakePrinter) serveFiles(ctx context.Context, conn net.Conn) {
	sendReply := func(reply string) { fmt.Fprint(conn, reply+"\r\n") }
	sendReply("220 Ready")
	var data net.Listener
	var err error
	loggedIn := false
	for lines := bufio.NewScanner(conn); lines.Scan(); {
		command, argument, _ := strings.Cut(lines.Text(), " ")
		isJob := argument == "/cache/"+p.Job.Name
		switch {
		case command == "USER":
			sendReply("331 Password required")
		case command == "PASS" && argument == p.Password():
			loggedIn = true
			sendReply("230 Logged in")
		case !loggedIn:
			sendReply("530 Not logged in")
		case command == "TYPE" || command == "PBSZ" || command == "PROT":
			sendReply("200 OK")
		case command == "PASV":
			if data, err = p.Listen(ctx, p.tls); err != nil {
				return
			}
			port := data.Addr().(*net.TCPAddr).Port
			sendReply(fmt.Sprintf("227 Entering Passive Mode (0,0,0,0,%d,%d)", port>>8, port&0xff))
		case command == "SIZE" && isJob:
			sendReply(fmt.Sprint("213 ", len(p.Job.Text)))
		case command == "RETR" && isJob && data != nil:
			sendReply("150 Sending")
			sendReply(p.sendJob(ctx, data))
		default:
			sendReply("550 Not available")
		}
	}
}

func (p *fakePrinter) sendJob(ctx context.Context, data net.Listener) (reply string) {
	conn, err := data.Accept()
	if err != nil {
		return "425 No connection"
	}
	defer conn.Close()
	if secure := conn.(*tls.Conn); secure.HandshakeContext(ctx) != nil || !secure.ConnectionState().DidResume {
		return "522 SSL connection failed: session reuse required"
	}
	if _, err := conn.Write(p.Job.Text); err != nil {
		return "426 Transfer aborted"
	}
	return "226 Transfer complete"
}
