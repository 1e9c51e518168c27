// Package bambu follows a Bambu Lab printer over the local network:
//
//	bambu://ACCESS-CODE@printer.example/SERIAL-NUMBER?fingerprint=SHA256
//
// Bambu does not publish this protocol; it is known from the community's notes. The printer's
// certificate comes from Bambu's own authority, so the first connection fails and shows the
// fingerprint to add. The access code goes only to a printer with that certificate.
package bambu

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"math"
	"net"
	"regexp"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/tellwatt/tellwatt/device"
	"github.com/tellwatt/tellwatt/device/mqttdev"
	"github.com/tellwatt/tellwatt/recording"
)

func init() {
	device.Register(device.Scheme{
		Name: "bambu", Title: "Bambu Lab printer (LAN)", Example: "bambu://ACCESS-CODE@printer.example/SERIAL-NUMBER",
		Source: recording.Host, Timeout: 3 * keepAliveInterval, Open: open,
	})
}

const (
	user = "bblp"

	pushAllRequest = `{"pushing":{"sequence_id":"1","command":"pushall","version":1,"push_target":1}}`
	pauseRequest   = `{"print":{"sequence_id":"2","command":"pause","param":""}}`
	versionRequest = `{"info":{"sequence_id":"3","command":"get_version"}}`

	// An idle P1 or A1 reports nothing, and asking it for everything slows it, so it is asked for its
	// version as a keep-alive.
	keepAliveInterval = 10 * time.Second
)

type driver struct {
	broker      mqttdev.Broker
	serial, ftp string
	// isLocalJob is set if the printer last reported a job that it runs from its own storage.
	isLocalJob *atomic.Bool
}

func open(address *device.Address) (device.Driver, error) {
	d := driver{
		broker: mqttdev.Broker{HostPort: address.HostPort(8883), User: user, Password: address.Secret(), TLS: address.TLS(true)},
		serial: strings.ToUpper(strings.Trim(address.Path(), "/")), isLocalJob: new(atomic.Bool),
	}
	switch {
	case !regexp.MustCompile(`^[0-9A-Z]+$`).MatchString(d.serial):
		return nil, errors.New("give the printer's serial number after the host")
	case d.broker.TLS == nil:
		return nil, errors.New("the printer speaks only TLS")
	}
	// Some firmware never responds to a ClientHello that offers TLS 1.3.
	d.broker.TLS.MaxVersion = tls.VersionTLS12
	checkSerial(d.broker.TLS, d.serial)
	host, _, err := net.SplitHostPort(d.broker.HostPort)
	d.ftp = net.JoinHostPort(host, strconv.Itoa(address.Int("ftp", 990, 1, math.MaxUint16)))
	return d, err
}

// checkSerial makes a wrong serial number an error, where the printer would only stay silent.
func checkSerial(config *tls.Config, serial string) {
	config.ServerName = serial
	checkFingerprint := config.VerifyConnection
	if checkFingerprint == nil {
		return
	}
	config.VerifyConnection = func(state tls.ConnectionState) error {
		if name := state.PeerCertificates[0].Subject.CommonName; name != serial {
			return fmt.Errorf("this printer's serial number is %.40q, not %s", name, serial)
		}
		return checkFingerprint(state)
	}
}

// connect subscribes to the printer's reports, and sends requests.
func (d driver) connect(ctx context.Context, requests ...string) (*mqttdev.Conn, error) {
	conn, err := d.broker.Connect(ctx)
	if err != nil {
		return nil, err
	}
	err = conn.Subscribe("device/" + d.serial + "/report")
	for ; err == nil && len(requests) > 0; requests = requests[1:] {
		err = d.sendRequest(conn, requests[0])
	}
	if err != nil {
		conn.Close()
		return nil, err
	}
	return conn, nil
}

// sendRequest leaves it to the reports to show that a request arrived.
func (d driver) sendRequest(conn *mqttdev.Conn, request string) error {
	return conn.Publish("device/"+d.serial+"/request", 0, []byte(request))
}

func (d driver) Run(ctx context.Context, emit func(device.Reading)) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	conn, err := d.connect(ctx, pushAllRequest)
	if err != nil {
		return err
	}
	defer conn.Close()
	go device.Poll(ctx, keepAliveInterval, func() error { return d.sendRequest(conn, versionRequest) }) //nolint:errcheck // Receive fails too.
	printer := new(status)
	return conn.Receive(func(message mqttdev.Message) error {
		reply, err := printer.update(message.Payload)
		switch {
		case err != nil:
			return err
		case printer.State == "":
			// Changes mean little before the whole report. If that never comes, silence ends the run.
		case reply.Command == statusCommand:
			d.isLocalJob.Store(printer.Origin == "local")
			emit(printer.buildReading())
		default:
			emit(device.Alive{})
		}
		return nil
	})
}

// Pause waits until the printer reports that it has paused, since newer firmware may refuse.
func (d driver) Pause(ctx context.Context) error {
	conn, err := d.connect(ctx, pauseRequest, pushAllRequest)
	if err != nil {
		return err
	}
	defer conn.Close()
	const advice = "turn on LAN Only mode and Developer Mode on the printer"
	printer, refused, paused := new(status), false, errors.New("paused")
	err = conn.Receive(func(message mqttdev.Message) error {
		reply, err := printer.update(message.Payload)
		refused = refused || reply.Command == "pause" && !strings.EqualFold(reply.Result, "success")
		switch state := states[printer.State]; {
		case err != nil || printer.State == "":
			return err
		case state == recording.Paused:
			return paused
		case state != recording.Running:
			return device.ErrNotPrinting
		case refused:
			return errors.New("the printer refused to pause: " + advice)
		}
		return nil
	})
	if errors.Is(err, paused) {
		return nil
	} else if errors.Is(err, device.ErrReadTimeout) {
		return fmt.Errorf("the printer has not paused: %s: %w", advice, err)
	}
	return err
}
