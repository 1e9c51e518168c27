package modbus

import (
	"bytes"
	"context"
	"encoding/hex"
	"errors"
	"io"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/tellwatt/tellwatt/device"
	"github.com/tellwatt/tellwatt/device/devicetest"
	"github.com/tellwatt/tellwatt/device/fake"
	"github.com/tellwatt/tellwatt/internal/testenv"
)

// These frames follow the makers' manuals, and do not come from this package's fakes.
func TestFramesOfTheManuals(t *testing.T) {
	for _, c := range []struct {
		url, request, reply string
		watts               float64
		err                 error
	}{
		{"pzem://HOST", "01040000000A700D", "010414 08FD 0226 0000 04B3 0000 1170 0001 01F4 005F 0000 69D1", 120.3, nil},
		{"pzem017://HOST", "010400000008F1CC", "010410 0960 01F4 04B0 0000 002A 0000 0000 0000 9129", 120, nil},
		{"sdm://HOST?framing=rtu", "0104000C0002B1C8", "010404 42F10000 BE0F", 120.5, nil},
		{"pzem://HOST", "01040000000A700D", "018402C2C1", 0, device.ErrMalformedResponse},
		{"sdm://HOST?framing=rtu", "0104000C0002B1C8", "010404 42F10001 BE0F", 0, device.ErrMalformedResponse},
	} {
		request, _ := hex.DecodeString(c.request)
		reply, _ := hex.DecodeString(strings.ReplaceAll(c.reply, " ", ""))
		hostPort, err := fake.NewMachine().TCP(t.Context(), nil, func(_ context.Context, conn net.Conn) {
			got := make([]byte, len(request))
			if _, err := io.ReadFull(conn, got); err == nil && bytes.Equal(got, request) {
				_, _ = conn.Write(reply)
			}
		})
		if err != nil {
			t.Fatal(err)
		}
		if watts, err := devicetest.FirstWatts(t, strings.Replace(c.url, "HOST", hostPort, 1)); watts != c.watts || !errors.Is(err, c.err) {
			t.Errorf("%s, %s: %v W, %v", c.url, c.reply, watts, err)
		}
	}
}

func TestPZEMPowerTakesBothWords(t *testing.T) {
	if watts := pzemWatts(3)([]uint16{3: 0x1170, 4: 1}); watts != 7000 {
		t.Errorf("%v W", watts)
	}
}

func TestSDMMetersOnOneLineGetSilenceBeforeEachRequest(t *testing.T) {
	replies := map[byte]string{1: "01040442e10000bfca", 2: "020404439b0000acef"}
	hostPort := testenv.Must(fake.NewMachine().TCP(t.Context(), nil, func(_ context.Context, conn net.Conn) {
		var lastReply time.Time
		for request := make([]byte, 8); ; {
			if _, err := io.ReadFull(conn, request); err != nil {
				return
			}
			if silence := time.Since(lastReply); silence < 100*time.Millisecond {
				t.Errorf("unit %d was polled %v after a reply", request[0], silence)
			}
			lastReply = time.Now()
			_, _ = conn.Write(testenv.Must(hex.DecodeString(replies[request[0]])))
		}
	}))
	first, second := devicetest.Start(t, "sdm://"+hostPort+"?framing=rtu"), devicetest.Start(t, "sdm://"+hostPort+"?framing=rtu&unit=2")
	for range 2 {
		if a, b := devicetest.Next[device.Power](first), devicetest.Next[device.Power](second); a.Watts != 112.5 || b.Watts != 310 {
			t.Errorf("got %v W and %v W", a.Watts, b.Watts)
		}
	}
}
