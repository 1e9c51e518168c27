package server_test

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/tellwatt/tellwatt/internal/bus/fleetkeys"
	"github.com/tellwatt/tellwatt/internal/server/config"
	"github.com/tellwatt/tellwatt/internal/testenv"
)

// cluster is three nats-server processes, set up as docs/fleet.md says: TLS, and the keys and accounts
// of `tellwatt fleet keys`.
type cluster struct {
	t         testing.TB
	directory string
	tls       config.TLS
	addresses []string
	nodes     []*exec.Cmd
}

const nodeConfig = `server_name: "%[1]d"
listen: %[2]q
jetstream: {store_dir: %[3]q}
tls: {cert_file: %[4]q, key_file: %[5]q}
cluster: {
  name: tellwatt
  listen: %[6]q
  routes: [%[7]s]
  no_advertise: true
  tls: {cert_file: %[4]q, key_file: %[5]q, ca_file: %[4]q}
}
include tellwatt.conf
`

func startCluster(t testing.TB, collectors ...string) *cluster {
	program := testenv.Program(t, "nats-server")
	c := &cluster{t: t, directory: t.TempDir()}
	c.tls, _ = createCertificate(t)
	_, err := fleetkeys.Update(c.directory, collectors)
	testenv.Check(t, err)
	var routes []string
	for range 3 {
		c.addresses, routes = append(c.addresses, "127.0.0.1:"+testenv.FreePort(t)), append(routes, "127.0.0.1:"+testenv.FreePort(t))
	}
	for i, address := range c.addresses {
		file := filepath.Join(c.directory, fmt.Sprint(i, ".conf"))
		text := fmt.Appendf(nil, nodeConfig, i, address, t.TempDir(), c.tls.Certificate, c.tls.Key, routes[i], `"nats://`+strings.Join(routes, `", "nats://`)+`"`)
		testenv.Check(t, os.WriteFile(file, text, 0o600))
		node := exec.CommandContext(t.Context(), program, "-c", file, "-l", file+".log")
		node.Stderr = t.Output()
		testenv.Check(t, node.Start())
		t.Cleanup(func() { _ = node.Wait() }) // It has been killed.
		c.nodes = append(c.nodes, node)
	}
	return c
}

// access is how the holder of a key reaches the cluster at some addresses.
func (c *cluster) access(key string, addresses []string) config.NATS {
	access := config.Default().NATS
	access.URL, access.NKey, access.CA = "tls://"+strings.Join(addresses, ",tls://"), filepath.Join(c.directory, key), c.tls.Certificate
	return access
}

func (c *cluster) dial(key string) (*nats.Conn, jetstream.JetStream) {
	access := c.access(key, c.addresses)
	signIn, err := nats.NkeyOptionFromSeed(access.NKey)
	testenv.Check(c.t, err)
	var conn *nats.Conn
	testenv.WaitUntil(c.t, "the cluster to listen", func() bool {
		conn, err = nats.Connect(access.URL, signIn, nats.RootCAs(access.CA), nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {}))
		return err == nil
	})
	c.t.Cleanup(conn.Close)
	js, err := jetstream.New(conn)
	testenv.Check(c.t, err)
	return conn, js
}

// waitUntilReady waits until the cluster can place a stream on all of its nodes.
func (c *cluster) waitUntilReady() {
	_, js := c.dial(fleetkeys.Core)
	testenv.WaitUntil(c.t, "the cluster to form", func() bool {
		ctx, cancel := context.WithTimeout(c.t.Context(), time.Second)
		defer cancel()
		_, err := js.CreateStream(ctx, jetstream.StreamConfig{Name: "probe", Replicas: len(c.nodes)})
		return err == nil
	})
}

// killLeader kills the node that leads the samples stream.
func (c *cluster) killLeader() {
	_, js := c.dial(fleetkeys.Core)
	testenv.WaitUntil(c.t, "the stream's leader", func() bool {
		stream, err := js.Stream(c.t.Context(), "tellwatt_samples")
		if err != nil || stream.CachedInfo().Cluster.Leader == "" {
			return false
		}
		if replicas := stream.CachedInfo().Config.Replicas; replicas != 3 {
			c.t.Fatalf("the stream has %d replicas", replicas)
		}
		testenv.Check(c.t, c.nodes[stream.CachedInfo().Cluster.Leader[0]-'0'].Process.Kill())
		return true
	})
}

// tcpProxy passes connections on to the cluster, and can be cut as a cable is: without notice to either end.
type tcpProxy struct {
	addresses []string

	cut atomic.Bool
}

func (c *cluster) startProxy() *tcpProxy {
	l := new(tcpProxy)
	for _, target := range c.addresses {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		testenv.Check(c.t, err)
		c.t.Cleanup(func() { listener.Close() })
		l.addresses = append(l.addresses, listener.Addr().String())
		go func() {
			for near, err := listener.Accept(); err == nil; near, err = listener.Accept() {
				far, err := net.Dial("tcp", target)
				if err != nil {
					near.Close()
					continue
				}
				go l.forward(c.t.Context(), near, far)
				go l.forward(c.t.Context(), far, near)
			}
		}()
	}
	return l
}

// forward holds what it has read during a cut and then delivers it late, as TCP may.
func (l *tcpProxy) forward(ctx context.Context, from, to net.Conn) {
	defer to.Close()
	for buffer := make([]byte, 32<<10); ; {
		count, err := from.Read(buffer)
		for l.cut.Load() && ctx.Err() == nil {
			time.Sleep(10 * time.Millisecond)
		}
		if _, failure := to.Write(buffer[:count]); err != nil || failure != nil {
			return
		}
	}
}
