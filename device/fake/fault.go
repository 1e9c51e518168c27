package fake

import (
	"context"
	"math"
)

// Password is what a healthy fake accepts, and what its URL holds.
const Password = "fake-s3cret"

// SetFault makes the machine's devices misbehave from now on.
func (m *Machine) SetFault(fault Fault) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if fault == Drop || fault == Refuse || m.fault == Hang {
		m.restartSession()
	}
	m.fault = fault
}

// Fault returns the current fault. HTTP, TCP and Broker act on it; other fakes do so themselves.
func (m *Machine) Fault() Fault {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.fault
}

// Password returns the password that a fake must accept now.
func (m *Machine) Password() string {
	if m.Fault() == Refuse {
		return "changed"
	}
	return Password
}

// Reboot ends every connection and resets Uptime.
func (m *Machine) Reboot() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.bootTime = math.NaN()
	m.restartSession()
}

// Session returns a context that ends with ctx, or when the device next loses its connections.
func (m *Machine) Session(ctx context.Context) (context.Context, context.CancelFunc) {
	m.mu.Lock()
	defer m.mu.Unlock()
	session, cancel := context.WithCancel(m.session)
	stop := context.AfterFunc(ctx, cancel)
	return session, func() {
		stop()
		cancel()
	}
}

func (m *Machine) restartSession() {
	m.endSession()
	m.session, m.endSession = context.WithCancel(context.Background())
}
