//go:build unix

package marlin

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"go.bug.st/serial"

	"github.com/tellwatt/tellwatt/device"
	"github.com/tellwatt/tellwatt/device/devicetest"
	"github.com/tellwatt/tellwatt/device/fake"
	"github.com/tellwatt/tellwatt/internal/testenv"
)

func newTerminal(t testing.TB) *terminal {
	opened, err := openTerminal()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { opened.Close() })
	return opened
}

// passThrough starts the driver in front of a port, and returns its link once that is there.
func passThrough(t testing.TB, port string) (link string, run *devicetest.Run) {
	link = filepath.Join(t.TempDir(), "printer")
	run = devicetest.Start(t, "marlin://"+port+"?link="+link)
	waitForLink(t, link)
	return link, run
}

func waitForLink(t testing.TB, link string) {
	testenv.WaitUntil(t, "the link is there", func() bool {
		_, err := os.Stat(link)
		return err == nil
	})
}

func openPort(t testing.TB, path string) serial.Port {
	port, err := serial.Open(path, &serial.Mode{})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { port.Close() })
	return port
}

func TestBytesAreForwardedUnchanged(t *testing.T) {
	for _, side := range []string{"link", "host"} {
		t.Run(side, func(t *testing.T) {
			printer := newTerminal(t)
			var host io.ReadWriter
			if side == "link" {
				link, _ := passThrough(t, printer.Name())
				host = openPort(t, link)
			} else {
				cable := newTerminal(t)
				devicetest.Start(t, "marlin://"+printer.Name()+"?host="+cable.Name())
				host = cable.File
			}
			forward(t, 1, host, printer)
			var both sync.WaitGroup
			both.Go(func() { forward(t, 1<<15, host, printer) })
			both.Go(func() { forward(t, 1<<11, printer.File, host) })
			both.Wait()
		})
	}
}

func forward(t *testing.T, size int, from io.Writer, to io.Reader) {
	sent, got := make([]byte, size), make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(sent) // It cannot fail.
	go io.Copy(from, bytes.NewReader(sent))       //nolint:errcheck // A failure shows as bytes that differ.
	if _, err := io.ReadFull(to, got); err != nil || !bytes.Equal(got, sent) {
		t.Errorf("the bytes differ: %v", err)
	}
}

func TestPortIsOpenedOnFirstHostByte(t *testing.T) {
	// Opening this as a port fails, and would end the run.
	notAPort := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(notAPort, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	link, run := passThrough(t, notAPort)
	fmt.Fprintln(openPort(t, link), "M105")
	if _, err := run.End(); !strings.Contains(err.Error(), "the printer's port") {
		t.Errorf("got %v", err)
	}
	if _, err := os.Lstat(link); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("the link is left: %v", err)
	}
}

func TestLinkReplacesOnlyAStaleOne(t *testing.T) {
	printer := newTerminal(t)
	taken, _ := passThrough(t, printer.Name())
	file, stale := filepath.Join(t.TempDir(), "file"), filepath.Join(t.TempDir(), "stale")
	if err := errors.Join(os.WriteFile(file, nil, 0o600), os.Symlink(printer.Name()+"999999", stale)); err != nil {
		t.Fatal(err)
	}
	for link, expected := range map[string]string{taken: "another tellwatt", file: "file exists"} {
		_, err := devicetest.Start(t, "marlin://"+printer.Name()+"?link="+link).End()
		if _, statErr := os.Stat(link); !strings.Contains(err.Error(), expected) || statErr != nil {
			t.Errorf("got %v and %v", err, statErr)
		}
	}
	devicetest.Start(t, "marlin://"+printer.Name()+"?link="+stale)
	waitForLink(t, stale)
}

func TestUnpluggedPrinterEndsTheRun(t *testing.T) {
	printer := newTerminal(t)
	link, run := passThrough(t, printer.Name())
	forward(t, 1, openPort(t, link), printer)
	printer.Close()
	if _, err := run.End(); !strings.Contains(err.Error(), "printer to host") {
		t.Errorf("got %v", err)
	}
}

// serveFirmware responds on a port, and takes each line for which corrupt returns true as corrupted on the wire.
func serveFirmware(t testing.TB, port io.ReadWriter, corrupt func(command) bool) {
	firmware := &fakeFirmware{Machine: fake.NewMachine()}
	for lines := bufio.NewScanner(port); lines.Scan(); {
		sent, _ := parseCommand(lines.Text())
		if sent.isCorrupt = corrupt(sent); sent.code() == "G28" {
			fmt.Fprintln(port, "echo:busy: processing")
		}
		fmt.Fprint(port, firmware.respond(t.Context(), sent))
	}
}

func TestPrintcoreAsTheHost(t *testing.T) {
	testenv.SkipUnlessLong(t)
	printcore, job := testenv.Program(t, "printcore"), []string{"M140 S60", "G28"}
	for i := range 300 {
		job = append(job, fmt.Sprintf("G1 X%d Y%d E%d", i%97, i%13, i))
	}
	path := filepath.Join(t.TempDir(), "part.gcode")
	if err := os.WriteFile(path, []byte("; a part\n"+strings.Join(job, " ; a comment\n")+"\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	printer, isCorrupt := newTerminal(t), map[int]bool{}
	go serveFirmware(t, printer, func(sent command) bool {
		first := sent.number%50 == 7 && !isCorrupt[sent.number]
		isCorrupt[sent.number] = true
		return first
	})
	link, run := passThrough(t, printer.Name())
	if output, err := exec.CommandContext(t.Context(), printcore, link, path).CombinedOutput(); err != nil || !bytes.Contains(output, []byte("checksum mismatch")) {
		t.Fatalf("%v: %s", err, output)
	}
	var received []string
	devicetest.WaitForReading(run, func(reading device.Printer) bool { return reading.Nozzle == 21 })
	devicetest.WaitForReading(run, func(reading device.Printer) bool {
		if reading.Command != "" && reading.Command != "M105" && reading.Command != "M110" {
			received = append(received, reading.Command)
		}
		return reading.Command == job[len(job)-1]
	})
	if !slices.Equal(received, job) {
		t.Errorf("got %q", received)
	}
}

// BenchmarkRoundTrip times a command and its ok, with and without the pass-through.
func BenchmarkRoundTrip(b *testing.B) {
	for _, route := range []string{"direct", "through"} {
		b.Run(route, func(b *testing.B) {
			printer := newTerminal(b)
			go serveFirmware(b, printer, func(command) bool { return false })
			path := printer.Name()
			if route == "through" {
				var run *devicetest.Run
				path, run = passThrough(b, path)
				go run.End() //nolint:errcheck // It only takes the readings.
			}
			host, answer := openPort(b, path), make([]byte, len("ok\n"))
			for b.Loop() {
				fmt.Fprintln(host, "G1 X112.345 Y98.765 E1.23456")
				if _, err := io.ReadFull(host, answer); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
