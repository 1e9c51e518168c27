package marlin

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"iter"
	"math"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"go.bug.st/serial"

	"github.com/tellwatt/tellwatt/device"
	"github.com/tellwatt/tellwatt/device/fake"
	"github.com/tellwatt/tellwatt/gcode"
	"github.com/tellwatt/tellwatt/recording"
)

func init() { fake.Register(fake.Device{Name: "marlin", Serve: serveFake, Tolerance: 0.005}) }

// serveFake plays both the printer and a host program that sends it the machine's job.
func serveFake(ctx context.Context, machine *fake.Machine) (string, error) {
	directory, err := os.MkdirTemp("", "tellwatt")
	if err != nil {
		return "", err
	}
	context.AfterFunc(ctx, func() { os.RemoveAll(directory) })
	port, err := openTerminal()
	if err != nil {
		return "", err
	}
	closeOnCancel(ctx, port)
	go (&fakeFirmware{Machine: machine, port: port}).run(ctx)
	link := filepath.Join(directory, "printer")
	host := &fakeHost{Machine: machine}
	go device.Poll(ctx, fakeTick, func() error { //nolint:errcheck // It ends with ctx.
		host.connect(ctx, link)
		return ctx.Err()
	})
	return "marlin://" + port.Name() + "?link=" + url.QueryEscape(link), nil
}

const fakeTick = 10 * time.Millisecond

// fakeFirmware responds as Marlin does, and holds its responses back while the machine has a fault.
type fakeFirmware struct {
	*fake.Machine
	port      io.ReadWriter
	last      int
	reporting sync.Once
}

func (f *fakeFirmware) run(ctx context.Context) {
	for lines := bufio.NewScanner(f.port); lines.Scan(); {
		sent, expectsResponse := parseCommand(lines.Text())
		if !expectsResponse || device.PollUntil(ctx, func() (bool, error) { return f.Fault() == fake.Healthy, nil }) != nil {
			continue
		}
		fmt.Fprint(f.port, f.respond(ctx, sent))
	}
}

func (f *fakeFirmware) respond(ctx context.Context, sent command) string {
	const refusal = "Error:%s, Last Line: %d\nResend: %d\nok\n"
	switch {
	case sent.numbered && sent.number != f.last+1 && sent.code() != "M110":
		return fmt.Sprintf(refusal, "Line Number is not Last Line Number+1", f.last, f.last+1)
	case sent.isCorrupt:
		return fmt.Sprintf(refusal, "checksum mismatch", f.last, f.last+1)
	case sent.numbered:
		f.last = sent.number
	}
	switch sent.code() {
	case "M105":
		return "ok" + formatTemperatures(f.Now())
	case "M503":
		if f.Config != nil && f.Config.Flavor != gcode.Klipper {
			return string(f.Config.Text()) + "ok\n"
		}
	case "M155":
		f.reporting.Do(func() { go f.report(f.Watch(ctx, recording.Host)) })
	}
	return "ok\n"
}

var fakeActions = map[recording.State]string{recording.Paused: "paused", recording.Running: "resumed", recording.Stopped: "cancel"}

func (f *fakeFirmware) report(samples iter.Seq[fake.Snapshot]) {
	last := f.Now().State
	for now := range samples {
		text := formatTemperatures(now)
		if action := fakeActions[now.State]; action != "" && now.State != last && (now.State != recording.Running || last == recording.Paused) {
			text += "//action:" + action + "\n"
		}
		last = now.State
		_, _ = f.port.Write(f.Corrupt([]byte(text))) // The port closes only with the fake.
	}
}

func formatTemperatures(now fake.Snapshot) string {
	report := fmt.Sprintf(" T:%.2f /%.2f B:%.2f /%.2f", now.Report.Nozzle, now.Report.NozzleTarget, now.Report.Bed, now.Report.BedTarget)
	if claims := now.Report.Claims; !math.IsNaN(claims.NozzleDuty + claims.BedDuty) {
		report += fmt.Sprintf(" @:%.0f B@:%.0f", 127*claims.NozzleDuty, 127*claims.BedDuty)
	}
	return report + "\n"
}

// fakeHost sends the job's lines one at a time, as far as the machine has come.
type fakeHost struct {
	*fake.Machine
	line int
}

// connect serves until the link is closed. It returns at once if the link is not there.
func (h *fakeHost) connect(ctx context.Context, link string) {
	port, err := serial.Open(link, &serial.Mode{})
	if err != nil {
		return
	}
	ctx, disconnect := context.WithCancel(ctx)
	defer disconnect()
	closeOnCancel(ctx, port)
	oks := make(chan struct{}, 1)
	go func() {
		defer disconnect()
		for lines := bufio.NewScanner(port); lines.Scan(); {
			if strings.HasPrefix(lines.Text(), "ok") && len(oks) == 0 {
				oks <- struct{}{}
			}
		}
	}()
	number := 0
	send := func(text string) {
		fmt.Fprint(port, formatNumberedLine(number, text))
		number++
		select {
		case <-oks:
		case <-ctx.Done():
		}
	}
	send("M110 N0")
	send("M503")
	send("M155 S1")
	_ = device.Poll(ctx, fakeTick, func() error { // It ends with the link.
		h.sendDueLines(send)
		return nil
	})
}

func (h *fakeHost) sendDueLines(send func(text string)) {
	now := h.Now()
	if now.State == recording.Finished {
		now.Report.Line = h.Job.Lines()
	} else if now.Report.Line < h.line {
		h.line = 0
	}
	for ; h.line < min(now.Report.Line, h.Job.Lines()); h.line++ {
		if text := h.Job.Command(h.line + 1); text != "" {
			send(text)
		}
	}
}

func formatNumberedLine(number int, text string) string {
	line := fmt.Sprintf("N%d %s", number, text)
	return fmt.Sprintf("%s*%d\n", line, checksum(line))
}
