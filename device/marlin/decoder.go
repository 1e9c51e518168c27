package marlin

import (
	"math"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/tellwatt/tellwatt/device"
	"github.com/tellwatt/tellwatt/recording"
)

// protocolDecoder observes both directions, and emits each acknowledged command and each report.
type protocolDecoder struct {
	mu                    sync.Mutex
	emit                  func(device.Reading)
	fromHost, fromPrinter lineSplitter
	queue                 queue
	firmware              firmwareState

	// isResendOK is set if the next ok belongs to a request to resend, and not to a command.
	isResendOK bool
	// isWritingToCard is set if commands are being written to the printer's card, and not run.
	isWritingToCard bool
	// waitsForUser is set if the printer has paused within a command, as for a change of filament.
	waitsForUser bool
	// cardFile is the file last opened on the printer's card. card is Running or Paused while it prints.
	cardFile string
	card     recording.State
	// lastWorkTime is when the printer last took work, or zero once it has been reported as starved.
	lastWorkTime time.Time
}

func newProtocolDecoder(emit func(device.Reading)) *protocolDecoder {
	return &protocolDecoder{emit: emit, queue: newQueue(), firmware: newFirmwareState()}
}

func (c *protocolDecoder) handleHostBytes(data []byte) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.fromHost.split(data, func(line string) {
		if sent, expectsResponse := parseCommand(line); expectsResponse {
			c.queue.send(sent)
		}
	})
}

func (c *protocolDecoder) handlePrinterBytes(data []byte) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.fromPrinter.split(data, func(line string) { c.handleResponse(strings.TrimSpace(line)) })
}

func (c *protocolDecoder) handleResponse(line string) {
	if line == "ok" || strings.HasPrefix(line, "ok ") {
		if line = strings.TrimSpace(line[len("ok"):]); !c.isResendOK {
			c.queue.acknowledge(line, c.handleAcknowledged)
		}
		c.isResendOK = false
	}
	if number, ok := parseResendNumber(line); ok {
		c.queue.reject(number)
		c.isResendOK = true
	} else if reading, ok := parseTemperatures(line); ok {
		reading.Claims, reading.Config = c.firmware.parseClaims(line), c.firmware.config
		if c.isPrintingFromCard() {
			// The commands of a job on the card are not seen.
			reading.Claims.SpeedFactor, reading.Claims.FlowFactor = math.NaN(), math.NaN()
		}
		c.emit(reading)
	} else if line != "" && !c.handleCardEvent(line) {
		c.firmware.handleOutput(line)
		c.handleEvent(line)
	}
}

func (c *protocolDecoder) handleAcknowledged(done command) {
	if c.waitsForUser {
		c.waitsForUser = false
		c.emitState(recording.Running)
	}
	code := done.code()
	if c.isWritingToCard = code == "M28" || c.isWritingToCard && code != "M29"; c.isWritingToCard || done.text == "" {
		return
	}
	reading := device.NewPrinter()
	if c.firmware.handleCommand(done) {
		reading.Claims = c.firmware.parseClaims("")
	}
	reading.Command, reading.Config = done.text, c.firmware.config
	if done.isWork() {
		c.lastWorkTime = time.Now()
	}
	if state, known := cardCommands[code]; known && c.isPrintingFromCard() {
		c.card, reading.State = state, state
	}
	c.emit(reading)
}

// A host may stall for two seconds. One that pauses tells the printer nothing, and just stops sending.
const starvationTimeout = 2500 * time.Millisecond

// checkStarvation reports once that the host has stopped sending work.
func (c *protocolDecoder) checkStarvation() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.lastWorkTime.IsZero() || time.Since(c.lastWorkTime) < starvationTimeout || c.isPrintingFromCard() || slices.ContainsFunc(c.queue.pending, command.isWork) {
		return
	}
	reading := device.NewPrinter()
	c.lastWorkTime, reading.Starved = time.Time{}, true
	c.emit(reading)
}

func (c *protocolDecoder) isPrintingFromCard() bool {
	return c.card == recording.Running || c.card == recording.Paused
}

var cardCommands = map[string]recording.State{"M24": recording.Running, "M25": recording.Paused, "M524": recording.Stopped}

// actions are what a printer tells its host when the user pauses, resumes or cancels at its screen.
var actions = map[string]recording.State{
	"pause": recording.Paused, "paused": recording.Paused, "resume": recording.Running, "resumed": recording.Running,
	"cancel": recording.Stopped,
}

const haltedError = "Error:Printer halted"

func (c *protocolDecoder) handleEvent(line string) {
	_, action, isAction := strings.Cut(line, "action:")
	action, _, _ = strings.Cut(action, " ")
	switch {
	case isAction && strings.HasPrefix(line, "//") && actions[action] != recording.Unannounced:
		c.emitState(actions[action])
	case strings.Contains(line, "busy: paused for") && !c.waitsForUser:
		c.waitsForUser = true
		c.emitState(recording.Paused)
	case strings.Contains(line, "busy:"):
		c.emit(device.Alive{})
	case line == "start" || strings.HasPrefix(line, haltedError):
		// The printer has forgotten what it was sent.
		c.queue, c.isResendOK, c.isWritingToCard, c.waitsForUser, c.card = newQueue(), false, false, false, recording.Stopped
		reading := device.NewPrinter()
		if reading.State, reading.Fault = recording.Stopped, "the firmware has restarted"; line != "start" {
			reading.Fault = c.firmware.lastError + strings.TrimPrefix(line, "Error:")
		}
		c.firmware = newFirmwareState()
		c.emit(reading)
	}
}

// handleCardEvent follows a print from the printer's own card, which shows only if the host asks with M27.
func (c *protocolDecoder) handleCardEvent(line string) bool {
	opened, isFile := strings.CutPrefix(line, "File opened: ")
	progress, isProgress := strings.CutPrefix(line, "SD printing byte ")
	switch {
	case isFile:
		c.cardFile, _, _ = strings.Cut(opened, " Size:")
	case isProgress:
		c.handleCardProgress(progress)
	case line == "Done printing file" && c.isPrintingFromCard():
		c.card = recording.Finished
		c.emitState(c.card)
	case line == "Not SD printing" && c.card == recording.Running:
		// Older firmware says this during a pause too.
		reading := device.NewPrinter()
		c.card, reading.Idle = recording.Stopped, true
		c.emit(reading)
	default:
		return false
	}
	return true
}

func (c *protocolDecoder) handleCardProgress(progress string) {
	done, total, _ := strings.Cut(progress, "/")
	offset, offsetErr := strconv.ParseUint(done, 10, 32)
	size, sizeErr := strconv.ParseUint(total, 10, 32)
	// A file that is open but not started stays at byte 0, and one that is done may stay at its end.
	if offsetErr != nil || sizeErr != nil || offset == 0 || offset > size || offset == size && !c.isPrintingFromCard() {
		return
	}
	reading := device.NewPrinter()
	reading.File, reading.Offset, reading.Size = c.cardFile, int64(offset), int64(size)
	if !c.isPrintingFromCard() {
		c.card, reading.State = recording.Running, recording.Running
	}
	c.emit(reading)
}

func (c *protocolDecoder) emitState(state recording.State) {
	reading := device.NewPrinter()
	reading.State = state
	c.emit(reading)
}
