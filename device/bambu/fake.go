package bambu

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"strings"
	"sync"

	"github.com/tellwatt/tellwatt/device/fake"
	"github.com/tellwatt/tellwatt/recording"
)

func init() { fake.Register(fake.Device{Name: "bambu", Serve: serveFake, Password: true}) }

const fakeSerial = "01P00A000000000"

// fakePrinter is a P1: it reports only changes, unless it is asked for everything.
type fakePrinter struct {
	*fake.Machine
	tls *tls.Config

	mu sync.Mutex
	// subscribers holds each client's publish function.
	subscribers map[context.Context]func([]byte)
	lastSent    map[string]string
	// pendingPushAllCount counts requests for everything, less subscriptions.
	pendingPushAllCount int
}

func serveFake(ctx context.Context, machine *fake.Machine) (string, error) {
	config, fingerprint, err := fake.SelfSigned(fakeSerial)
	if err != nil {
		return "", err
	}
	printer := &fakePrinter{Machine: machine, tls: config, subscribers: map[context.Context]func([]byte){}}
	samples := machine.Watch(ctx, recording.Host)
	go func() {
		for range samples {
			printer.publishReport(false)
		}
	}()
	hostPort, err := machine.MQTT(ctx, fake.Broker{User: user, TLS: config, Subscribed: printer.subscribe, Published: printer.handleRequest})
	if err != nil {
		return "", err
	}
	files, err := machine.TCP(ctx, config, printer.serveFiles)
	_, port, _ := strings.Cut(files, ":")
	return fmt.Sprintf("bambu://%s@%s/%s?ftp=%s&fingerprint=%s", fake.Password, hostPort, fakeSerial, port, fingerprint), err
}

func (p *fakePrinter) subscribe(ctx context.Context, _ string, publish func([]byte)) {
	p.mu.Lock()
	p.subscribers[ctx] = publish
	p.pendingPushAllCount--
	// The broker may pass on a client's first request before its subscription.
	missed := p.pendingPushAllCount >= 0
	p.mu.Unlock()
	if missed {
		p.publishReport(true)
	}
}

func (p *fakePrinter) handleRequest(_ string, request []byte) {
	switch text := string(request); {
	case strings.Contains(text, `"pushall"`):
		p.mu.Lock()
		p.pendingPushAllCount++
		p.mu.Unlock()
		p.publishReport(true)
	case strings.Contains(text, `"pause"`) && p.Now().State == recording.Running:
		p.Pause()
		p.publishReport(false)
	case strings.Contains(text, `"get_version"`):
		p.mu.Lock()
		defer p.mu.Unlock()
		p.publish(`{"info":{"command":"get_version","module":[],"result":"success"}}`)
	}
}

var fakeStates = map[recording.State]string{
	recording.Unannounced: "IDLE", recording.Running: "RUNNING", recording.Paused: "PAUSE",
	recording.Stopped: "FAILED", recording.Finished: "FINISH",
}

func (p *fakePrinter) publishReport(isFullReport bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	now := p.Now()
	fields := map[string]string{
		"print_type": `"local"`, "gcode_state": fake.Encode(fakeStates[now.State]), "subtask_name": fake.Encode(p.Job.Name),
		"mc_percent": fake.Encode(int(p.Job.Percent(now.Report.Line))), "layer_num": fake.Encode(p.Job.Layer(now.Report.Line)),
		"nozzle_temper": fake.Encode(now.Report.Nozzle), "nozzle_target_temper": fake.Encode(now.Report.NozzleTarget),
		"bed_temper": fake.Encode(now.Report.Bed), "bed_target_temper": fake.Encode(now.Report.BedTarget),
		"cooling_fan_speed": fake.Encode(math.Round(15 * now.Report.Claims.Fan)), "spd_mag": fake.Encode(math.Round(100 * now.Report.Claims.SpeedFactor)),
	}
	changes := map[string]json.RawMessage{"command": json.RawMessage(fake.Encode(statusCommand))}
	for name, value := range fields {
		if isFullReport || p.lastSent[name] != value {
			changes[name] = json.RawMessage(value)
		}
	}
	if p.lastSent = fields; len(changes) > 1 || p.Fault() == fake.Malformed {
		p.publish(`{"print":` + fake.Encode(changes) + `}`)
	}
}

func (p *fakePrinter) publish(message string) {
	maps.DeleteFunc(p.subscribers, func(ctx context.Context, _ func([]byte)) bool { return ctx.Err() != nil })
	for _, send := range p.subscribers {
		send([]byte(message))
	}
}
