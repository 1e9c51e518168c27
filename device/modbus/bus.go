package modbus

import (
	"errors"
	"fmt"
	"io"
	"log"
	"sync"
	"time"

	"github.com/simonvetter/modbus"

	"github.com/tellwatt/tellwatt/device"
)

// link is a serial line or a TCP connection.
type link struct {
	url            string
	baud, stopBits int
	parity         string
}

// bus is a link in use. Several meters can be on one, and only one may be asked at a time.
type bus struct {
	link           link
	referenceCount int

	mu           sync.Mutex
	client       *modbus.ModbusClient
	lastResponse time.Time
}

var (
	busesLock sync.Mutex
	buses     = map[string]*bus{}
)

func acquireBus(l link) (*bus, error) {
	busesLock.Lock()
	defer busesLock.Unlock()
	if buses[l.url] == nil {
		buses[l.url] = &bus{link: l}
	}
	b := buses[l.url]
	if b.link != l {
		return nil, errors.New("another meter uses this port with other serial settings")
	}
	b.referenceCount++
	return b, nil
}

func (b *bus) release() {
	busesLock.Lock()
	defer busesLock.Unlock()
	if b.referenceCount--; b.referenceCount == 0 {
		delete(buses, b.link.url)
		b.close()
	}
}

func (b *bus) read(m *meter) ([]uint16, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	time.Sleep(m.minSilence - time.Since(b.lastResponse))
	defer func() { b.lastResponse = time.Now() }()
	if err := b.open(); err != nil {
		return nil, err
	}
	if err := b.client.SetUnitId(m.unit); err != nil {
		return nil, err
	}
	registers, err := b.client.ReadRegisters(m.first, m.count, modbus.INPUT_REGISTER)
	if err != nil {
		// Reopening discards a late response, which would be mistaken for the next one.
		b.close()
		return nil, wrapModbusError(err, m.unit)
	}
	return registers, nil
}

func (b *bus) open() error {
	if b.client != nil {
		return nil
	}
	parities := map[string]uint{"even": modbus.PARITY_EVEN, "odd": modbus.PARITY_ODD}
	client, err := modbus.NewClient(&modbus.ClientConfiguration{
		URL: b.link.url, Speed: uint(b.link.baud), Parity: parities[b.link.parity], StopBits: uint(b.link.stopBits),
		Timeout: time.Second, Logger: log.New(io.Discard, "", 0),
	})
	if err == nil {
		err = client.Open()
	}
	if err == nil {
		b.client = client
	}
	return err
}

func (b *bus) close() {
	if b.client != nil {
		b.client.Close()
		b.client = nil
	}
}

func wrapModbusError(err error, unit uint8) error {
	switch protocol, ok := errors.AsType[modbus.Error](err); {
	case !ok:
		return err
	case protocol == modbus.ErrRequestTimedOut || protocol == modbus.ErrGWTargetFailedToRespond:
		return fmt.Errorf("%w from unit %d: check that the meter has power, and its wiring, unit and baud", device.ErrReadTimeout, unit)
	}
	return device.NewMalformedError("%w: check the meter's model, baud and parity", err)
}
