// Package bus holds all messages between the server's roles, over NATS JetStream.
//
//	collector --samples--> worker --findings--> hub
//	          --samples----------------------->
//
// Samples and findings are streams, kept until their readers are done with them. The hub assigns machines
// to collectors by request and to workers by a key-value bucket. Jobs and models travel through object stores.
// Health and live readings are plain messages, since the next one replaces the last.
package bus

import (
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/semaphore"
	"golang.org/x/sync/singleflight"
	"golang.org/x/time/rate"
)

// maxPayload bounds a message, of which a monitor's checkpoint is the largest.
const maxPayload = 8 << 20

// Bus is one connection to NATS.
type Bus struct {
	conn           *nats.Conn
	js             jetstream.JetStream
	log            *slog.Logger
	embedded       *embeddedServer
	consumerGroups consumerGroups
	// streams and objectStores hold each handle that has been opened, which saves a request at each use.
	streams, objectStores sync.Map
	uploads               singleflight.Group
	// uploadSlots bounds the uploads under way, each of which holds a chunk in memory.
	uploadSlots  *semaphore.Weighted
	uploadWindow uploadWindow
}

// Connect joins a NATS cluster. It returns at once, and keeps trying for as long as the link is down.
func Connect(urls string, log *slog.Logger, options ...nats.Option) (*Bus, error) {
	logLimiter := rate.Sometimes{First: 3, Interval: time.Minute}
	conn, err := nats.Connect(urls, append([]nats.Option{
		nats.RetryOnFailedConnect(true), nats.MaxReconnects(-1), nats.ReconnectWait(500 * time.Millisecond),
		nats.IgnoreAuthErrorAbort(), nats.PingInterval(2 * time.Second), nats.MaxPingsOutstanding(3),
		// What cannot be sent now belongs in the spool, not in memory.
		nats.ReconnectBufSize(-1),
		nats.DisconnectErrHandler(func(_ *nats.Conn, err error) {
			if err != nil {
				log.Warn("lost the link to NATS", "error", err)
			}
		}),
		nats.ReconnectErrHandler(func(_ *nats.Conn, err error) {
			logLimiter.Do(func() { log.Warn("cannot reach NATS", "error", err) })
		}),
		nats.ReconnectHandler(func(*nats.Conn) { log.Info("the link to NATS is back") }),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) { log.Warn("NATS", "error", err) }),
	}, options...)...)
	if err != nil {
		return nil, fmt.Errorf("connect to NATS: %w", err)
	}
	js, err := jetstream.New(conn)
	if err != nil {
		conn.Close()
		return nil, err
	}
	return &Bus{conn: conn, js: js, log: log, uploadSlots: semaphore.NewWeighted(64)}, nil
}

// Connected reports whether the link is up.
func (b *Bus) Connected() bool { return b.conn.IsConnected() }

// Close ends the connection, and the embedded server if there is one.
func (b *Bus) Close() error {
	b.conn.Close()
	if b.embedded != nil {
		b.embedded.Shutdown()
		b.embedded.WaitForShutdown()
	}
	return b.syncFiles()
}

var errLinkDown = errors.New("the link to NATS is down")
