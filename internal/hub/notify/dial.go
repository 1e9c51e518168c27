package notify

import (
	"cmp"
	"context"
	"crypto/tls"
	"net"
	"net/url"
)

// transport is how a scheme reaches its server.
type transport struct {
	network, defaultPort string
	tls                  bool
}

var transports = map[string]transport{
	"smtp": {"tcp", "587", false}, "smtps": {"tcp", "465", true}, "smtp+plain": {"tcp", "25", false},
	"mqtt": {"tcp", "1883", false}, "mqtts": {"tcp", "8883", true},
	"syslog": {"udp", "514", false}, "syslog+tcp": {"tcp", "514", false}, "syslog+tls": {"tcp", "6514", true},
}

// dial opens a connection that closes when ctx ends, which unblocks any library call on it.
func dial(ctx context.Context, address *url.URL) (net.Conn, error) {
	transport := transports[address.Scheme]
	connect := new(net.Dialer).DialContext
	if transport.tls {
		connect = new(tls.Dialer).DialContext
	}
	conn, err := connect(ctx, transport.network, net.JoinHostPort(address.Hostname(), cmp.Or(address.Port(), transport.defaultPort)))
	if err != nil {
		return nil, err
	}
	context.AfterFunc(ctx, func() { _ = conn.Close() })
	return conn, nil
}
