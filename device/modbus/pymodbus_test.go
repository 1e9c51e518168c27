//go:build linux

package modbus

import (
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"sync"
	"testing"
	"time"

	"github.com/creack/pty"
	"golang.org/x/term"

	"github.com/tellwatt/tellwatt/device"
	"github.com/tellwatt/tellwatt/device/devicetest"
	"github.com/tellwatt/tellwatt/internal/testenv"
)

// Unit 1 is a PZEM-004T at 7000.3 W, 2 a PZEM-017 at 120 W and 3 an SDM630 at 120.5 W, 361.5 W in all.
const meters = `
import sys
from pymodbus.datastore import ModbusSequentialDataBlock, ModbusServerContext, ModbusSlaveContext
from pymodbus.server import StartSerialServer, StartTcpServer
from pymodbus.transaction import ModbusRtuFramer
sdm = [0] * 0x4C
sdm[0x0C], sdm[0x34], sdm[0x35] = 0x42F1, 0x43B4, 0xC000
units = {1: [2301, 550, 0, 0x1173, 1, 0x1170, 1, 500, 95, 0], 2: [2400, 500, 1200, 0, 42, 0, 0, 0], 3: sdm}
context = ModbusServerContext(single=False, slaves={
    unit: ModbusSlaveContext(ir=ModbusSequentialDataBlock(0, values), zero_mode=True) for unit, values in units.items()})
if sys.argv[1].isdigit():
    StartTcpServer(context=context, address=("127.0.0.1", int(sys.argv[1])))
else:
    StartSerialServer(context=context, framer=ModbusRtuFramer, port=sys.argv[1], baudrate=9600, ignore_missing_slaves=True)
`

func startMeters(t *testing.T, where string) {
	server := exec.CommandContext(t.Context(), testenv.Python(t, "pymodbus.server, serial_asyncio"), "-c", meters, where)
	server.Stderr = t.Output()
	if err := server.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = server.Wait() })
}

// nullModem returns two serial ports that are wired to each other.
func nullModem(t *testing.T) (one, other string) {
	var masters, ports [2]*os.File
	for i := range masters {
		var err error
		if masters[i], ports[i], err = pty.Open(); err != nil {
			t.Fatal(err)
		}
		// An unopened terminal echoes, which no serial line does.
		if _, err := term.MakeRaw(int(ports[i].Fd())); err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = errors.Join(masters[i].Close(), ports[i].Close()) })
	}
	for i, master := range masters {
		go func() { _, _ = io.Copy(masters[1-i], master) }()
	}
	return ports[0].Name(), ports[1].Name()
}

func waitForWatts(t *testing.T, url string, expected float64) {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	watts, err := devicetest.FirstWatts(t, url)
	for ; err != nil && ctx.Err() == nil; watts, err = devicetest.FirstWatts(t, url) {
		time.Sleep(50 * time.Millisecond)
	}
	if watts != expected {
		t.Errorf("%s: %v W, expected %v: %v", url, watts, expected, err)
	}
}

func TestPymodbusOnOneSerialBus(t *testing.T) {
	testenv.SkipUnlessLong(t)
	t.Parallel()
	localPort, remotePort := nullModem(t)
	startMeters(t, remotePort)
	waitForWatts(t, "pzem://"+localPort, 7000.3)
	var readers sync.WaitGroup
	readers.Go(func() { waitForWatts(t, "pzem://"+localPort, 7000.3) })
	readers.Go(func() { waitForWatts(t, "pzem017://"+localPort+"?unit=2&stop-bits=1", 120) })
	readers.Go(func() { waitForWatts(t, "sdm://"+localPort+"?unit=3", 120.5) })
	readers.Wait()
	if _, err := devicetest.FirstWatts(t, "pzem://"+localPort+"?unit=9"); !errors.Is(err, device.ErrReadTimeout) {
		t.Errorf("an absent unit gave %v", err)
	}
}

func TestPymodbusOverTCP(t *testing.T) {
	testenv.SkipUnlessLong(t)
	t.Parallel()
	port := testenv.FreePort(t)
	startMeters(t, port)
	waitForWatts(t, "sdm://127.0.0.1:"+port+"?unit=3&phase=total", 361.5)
}
