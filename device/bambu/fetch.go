package bambu

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"math"
	"net"
	"strings"
	"unicode"

	"github.com/jlaffaye/ftp"

	"github.com/tellwatt/tellwatt/device"
)

// FetchJob reads the job from the printer's card, over FTP with implicit TLS.
func (d driver) FetchJob(ctx context.Context, file string) (io.ReadCloser, error) {
	if strings.ContainsFunc(file, unicode.IsControl) {
		// A line end would start another FTP command.
		return nil, device.NewMalformedError("a job is called %.80q", file)
	}
	ctx, disconnect := context.WithCancel(ctx)
	body, err := d.retrieveFile(ctx, file)
	if err != nil {
		disconnect()
		return nil, device.ExplainTLS(err)
	}
	return download{body, disconnect}, nil
}

func (d driver) retrieveFile(ctx context.Context, file string) (*ftp.Response, error) {
	// The printer takes a data connection only if it resumes the first connection's TLS session.
	config := d.broker.TLS.Clone()
	config.ClientSessionCache = tls.NewLRUClientSessionCache(1)
	limit := int64(maxReplyBytes)
	server, err := ftp.Dial(d.ftp, ftp.DialWithTLS(config), ftp.DialWithDialFunc(func(_, hostPort string) (net.Conn, error) {
		conn, err := device.Dial(ctx, hostPort)
		if err != nil {
			return nil, err
		}
		// The first connection carries the replies, and the next the file.
		conn, limit = limitedConn{conn, io.LimitReader(conn, limit)}, math.MaxInt64
		return tls.Client(conn, config), nil
	}))
	if err != nil {
		return nil, err
	}
	if err := server.Login(user, d.broker.Password); err != nil {
		return nil, err
	}
	if !d.isLocalJob.Load() {
		// The card may hold an older job of the same name, which would raise a false alarm.
		return nil, fmt.Errorf("%w: the job came through Bambu's cloud, and may not be the one on the card", device.ErrUnavailable)
	}
	path, err := locateFile(server, file)
	// The file's name lacks the plate number that jobName has appended.
	if task, _, hasPlate := strings.CutLast(file, " plate "); err != nil && hasPlate {
		path, err = locateFile(server, task)
	}
	if err != nil {
		return nil, err
	}
	return server.Retr(path)
}

const maxReplyBytes = 1 << 20

type limitedConn struct {
	net.Conn
	limited io.Reader
}

func (c limitedConn) Read(buffer []byte) (int, error) { return c.limited.Read(buffer) }

// locateFile finds the one file that a job's name can stand for. The printer does not say where it is,
// and a guess between two could compare the trusted job with an old one.
func locateFile(server *ftp.ServerConn, name string) (string, error) {
	var found []string
	for _, directory := range [...]string{"/cache/", "/"} {
		for _, suffix := range [...]string{"", ".3mf", ".gcode.3mf", ".gcode"} {
			path := directory + strings.TrimPrefix(name, "/") + suffix
			if size, err := server.FileSize(path); err == nil && size > 0 {
				found = append(found, path)
			}
		}
	}
	if len(found) != 1 {
		return "", fmt.Errorf("%w: %d files on the printer's card could be the job %q", device.ErrUnavailable, len(found), name)
	}
	return found[0], nil
}

type download struct {
	response   *ftp.Response
	disconnect context.CancelFunc
}

// Read fails at the end of a transfer that the server does not confirm, as a cut-off job would look altered.
func (d download) Read(buffer []byte) (int, error) {
	size, err := d.response.Read(buffer)
	if errors.Is(err, io.EOF) {
		if err := d.response.Close(); err != nil {
			return size, err
		}
	}
	return size, err
}

func (d download) Close() error {
	d.disconnect()
	return nil
}
