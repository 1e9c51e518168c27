package testenv

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"
)

var firstPort, portsTaken = rand.Uint32(), atomic.Uint32{}

// FreePort returns a loopback TCP port for a program that cannot pick one. It lies below those that
// the system hands out, which another listener could take before the program does.
func FreePort(t testing.TB) string {
	t.Helper()
	const lowest, count = 20_000, 12_000
	for range count {
		port := fmt.Sprint(lowest + (firstPort+portsTaken.Add(1))%count)
		if listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:"+port); err == nil && listener.Close() == nil {
			return port
		}
	}
	t.Fatal("no loopback port is free")
	return ""
}

const brokerName = "mosquitto" //nolint:misspell // The program's name.

// Broker runs a real MQTT broker with one user until the test ends, and returns host:port.
func Broker(t testing.TB, login, password string) string {
	t.Helper()
	passwords, config, port := filepath.Join(t.TempDir(), "passwords"), filepath.Join(t.TempDir(), "broker.conf"), FreePort(t)
	Check(t, exec.CommandContext(t.Context(), Program(t, brokerName+"_passwd"), "-c", "-b", passwords, login, password).Run())
	self, err := user.Current()
	Check(t, err)
	Check(t, os.WriteFile(config, fmt.Appendf(nil, "listener %s 127.0.0.1\npassword_file %s\nuser %s\n", port, passwords, self.Username), 0o600))
	return Serve(t, port, brokerName, "-c", config)
}

// Serve runs a program until the test ends, and returns host:port once it listens on that loopback port.
func Serve(t testing.TB, port, program string, args ...string) string {
	t.Helper()
	var output bytes.Buffer
	server := exec.CommandContext(t.Context(), Program(t, program), args...)
	server.Stdout, server.Stderr = &output, &output
	Check(t, server.Start())
	t.Cleanup(func() {
		if _ = server.Wait(); t.Failed() {
			t.Logf("%s said: %s", program, &output)
		}
	})
	WaitForListener(t, "127.0.0.1:"+port)
	return "127.0.0.1:" + port
}

// WaitForListener waits until an address takes TCP connections.
func WaitForListener(t testing.TB, address string) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(10 * time.Millisecond) {
		if conn, err := new(net.Dialer).DialContext(t.Context(), "tcp", address); err == nil {
			conn.Close()
			return
		}
	}
	t.Fatal("nothing listens on ", address)
}

// WaitUntil polls condition until it holds, and fails the test after a timeout that allows for a
// loaded machine.
func WaitUntil(t testing.TB, description string, condition func() bool) {
	t.Helper()
	const pollInterval = 5 * time.Millisecond
	timeout := 90 * time.Second
	if _, isBenchmark := t.(*testing.B); isBenchmark {
		timeout *= 10 // A slow result is still a result.
	}
	for deadline := time.Now().Add(timeout); !condition(); time.Sleep(pollInterval) {
		if time.Now().After(deadline) {
			t.Fatalf("timed out after %v waiting for: %s", timeout, description)
		}
	}
}
