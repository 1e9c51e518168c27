package modbus

import (
	"context"
	"encoding/binary"
	"io"
	"math"
	"net"

	"github.com/tellwatt/tellwatt/device/fake"
)

// The fakes stand behind a network gateway, so that they run on every system.
func init() {
	registerFake("pzem", respondRTU, func(watts float64) []uint16 {
		low, high := tenths(watts)
		return []uint16{2301, 550, 0, low, high, 0x1170, 1, 500, 95, 0}
	})
	registerFake("pzem017", respondRTU, func(watts float64) []uint16 {
		low, high := tenths(watts)
		return []uint16{2400, 500, low, high, 42, 0, 0, 0}
	})
	registerFake("sdm", respondTCP, func(watts float64) []uint16 {
		registers, bits := make([]uint16, 0x4C), math.Float32bits(float32(watts))
		for _, first := range []int{0x0C, 0x34} {
			registers[first], registers[first+1] = uint16(bits>>16), uint16(bits)
		}
		return registers
	})
}

func tenths(watts float64) (low, high uint16) {
	count := uint32(math.Round(max(watts, 0) * 10))
	return uint16(count), uint16(count >> 16)
}

// A framing reads one request and returns the frame that responds to it.
type framing func(conn io.Reader, registers func() []uint16) ([]byte, error)

func registerFake(name string, answer framing, registers func(watts float64) []uint16) {
	fake.Register(fake.Device{Name: name, Tolerance: 0.05, Serve: func(ctx context.Context, m *fake.Machine) (string, error) {
		hostPort, err := m.TCP(ctx, nil, func(_ context.Context, conn net.Conn) {
			for {
				frame, err := answer(conn, func() []uint16 { return registers(m.Now().Watts) })
				if err == nil {
					_, err = conn.Write(m.Corrupt(frame))
				}
				if err != nil {
					return
				}
			}
		})
		return name + "://" + hostPort, err
	}})
}

func respondRTU(conn io.Reader, registers func() []uint16) ([]byte, error) {
	var request [8]byte
	if _, err := io.ReadFull(conn, request[:]); err != nil || request[0] != 1 || crc(request[:]) != 0 {
		return nil, err
	}
	frame := append([]byte{request[0]}, answer(request[1:], registers())...)
	return binary.LittleEndian.AppendUint16(frame, crc(frame)), nil
}

func respondTCP(conn io.Reader, registers func() []uint16) ([]byte, error) {
	var request [12]byte
	if _, err := io.ReadFull(conn, request[:]); err != nil {
		return nil, err
	}
	body := append([]byte{request[6]}, answer(request[7:], registers())...)
	return append(binary.BigEndian.AppendUint16(request[:4], uint16(len(body))), body...), nil
}

func answer(request []byte, registers []uint16) []byte {
	const readInputs, exception, badFunction, badAddress = 4, 0x80, 1, 2
	first, count := int(binary.BigEndian.Uint16(request[1:])), int(binary.BigEndian.Uint16(request[3:]))
	if request[0] != readInputs {
		return []byte{request[0] | exception, badFunction}
	}
	if first+count > len(registers) {
		return []byte{readInputs | exception, badAddress}
	}
	reply := []byte{readInputs, byte(2 * count)}
	for _, register := range registers[first : first+count] {
		reply = binary.BigEndian.AppendUint16(reply, register)
	}
	return reply
}

// crc is CRC-16/MODBUS. Over a whole frame it gives 0.
func crc(data []byte) uint16 {
	sum := uint16(0xFFFF)
	for _, b := range data {
		sum ^= uint16(b)
		for range 8 {
			sum = sum>>1 ^ 0xA001*(sum&1)
		}
	}
	return sum
}
