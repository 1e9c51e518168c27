package fake

import (
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
)

// Listen opens a loopback port until ctx ends, with TLS unless config is nil. Its connections close
// on a Drop, a Refuse or a Reboot, and what is written to them during a Hang is lost.
func (m *Machine) Listen(ctx context.Context, config *tls.Config) (net.Listener, error) {
	inner, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	context.AfterFunc(ctx, func() { inner.Close() })
	var faulty net.Listener = &listener{inner, ctx, m}
	if config != nil {
		faulty = tls.NewListener(faulty, config)
	}
	return faulty, nil
}

type listener struct {
	net.Listener
	ctx     context.Context
	machine *Machine
}

func (l *listener) Accept() (net.Conn, error) {
	accepted, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	session, end := l.machine.Session(l.ctx)
	context.AfterFunc(session, func() { accepted.Close() })
	if l.machine.Fault() == Drop {
		end()
		accepted.Close()
	}
	return &conn{accepted, l.machine, end}, nil
}

type conn struct {
	net.Conn
	machine *Machine
	end     context.CancelFunc
}

func (c *conn) Write(data []byte) (int, error) {
	if fault := c.machine.Fault(); fault == Hang || fault == Drop {
		return len(data), nil
	}
	return c.Conn.Write(data)
}

func (c *conn) Close() error {
	c.end()
	return c.Conn.Close()
}

// TCP serves each connection to a port from Listen, and returns host:port. The context that serve
// gets ends with the connection. What serve sends during the fault Malformed is its own choice: see Corrupt.
func (m *Machine) TCP(ctx context.Context, config *tls.Config, serve func(ctx context.Context, conn net.Conn)) (string, error) {
	listener, err := m.Listen(ctx, config)
	if err != nil {
		return "", err
	}
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go func() {
				session, end := m.Session(ctx)
				defer end()
				defer conn.Close()
				serve(session, conn)
			}()
		}
	}()
	return listener.Addr().String(), nil
}

// Corrupt returns the message, or MalformedResponse if the machine has the fault Malformed.
func (m *Machine) Corrupt(message []byte) []byte {
	if m.Fault() == Malformed {
		return []byte(MalformedResponse)
	}
	return message
}

// HTTP serves a handler on a port from Listen, and returns host:port. It acts on every fault but
// Refuse, for which the handler checks Password.
func (m *Machine) HTTP(ctx context.Context, config *tls.Config, handler http.Handler) (string, error) {
	listener, err := m.Listen(ctx, config)
	if err != nil {
		return "", err
	}
	server := &http.Server{ErrorLog: log.New(io.Discard, "", 0), Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if m.Fault() == Malformed {
			fmt.Fprint(w, MalformedResponse)
			return
		}
		handler.ServeHTTP(w, r)
	})}
	go server.Serve(listener) //nolint:errcheck // It ends when the listener is closed.
	return listener.Addr().String(), nil
}
