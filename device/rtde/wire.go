package rtde

import (
	"bufio"
	"encoding/binary"
	"io"
	"strings"

	"github.com/tellwatt/tellwatt/device"
)

// The kinds of packet. None of those that set inputs is ever sent.
const (
	kindProtocol   = 'V'
	kindController = 'v'
	kindOutputs    = 'O'
	kindStart      = 'S'
	kindData       = 'U'
	kindText       = 'M'

	protocolVersion = 2
	headerBytes     = 3
	// A controller's own limit for a recipe is 2048 bytes.
	maxPacketBytes = 8192
)

// stream reads and writes packets, however TCP splits or joins them.
type stream struct {
	reader *bufio.Reader
	writer io.Writer
	// lastMessage is the controller's latest text, which may say why it refused something.
	lastMessage string
}

func newStream(conn io.ReadWriter) *stream {
	return &stream{reader: bufio.NewReaderSize(conn, 8*maxPacketBytes), writer: conn}
}

func packet(kind byte, payload []byte) []byte {
	header := binary.BigEndian.AppendUint16(make([]byte, 0, headerBytes+len(payload)), uint16(headerBytes+len(payload)))
	return append(append(header, kind), payload...)
}

// next returns a packet, whose payload is valid until the next call.
func (s *stream) next() (kind byte, payload []byte, err error) {
	header, err := s.reader.Peek(headerBytes)
	if err != nil {
		return 0, nil, err
	}
	size := int(binary.BigEndian.Uint16(header))
	if size < headerBytes || size > maxPacketBytes {
		return 0, nil, device.NewMalformedError("an RTDE packet of %d bytes", size)
	}
	whole, err := s.reader.Peek(size)
	if err != nil {
		return 0, nil, err
	}
	_, err = s.reader.Discard(size)
	return whole[2], whole[headerBytes:], err
}

// expect returns the payload, never empty, of the next packet that is not text.
func (s *stream) expect(expected byte) ([]byte, error) {
	for {
		kind, payload, err := s.next()
		switch {
		case err != nil:
			return nil, err
		case len(payload) == 0 || kind != expected && kind != kindText:
			return nil, device.NewMalformedError("an RTDE packet of type %q and %d bytes where %q is due", kind, len(payload), expected)
		case kind == expected:
			return payload, nil
		}
		s.lastMessage = strings.ToValidUTF8(string(payload[1:min(1+int(payload[0]), len(payload))]), "")
	}
}

func (s *stream) request(kind byte, payload []byte) ([]byte, error) {
	if _, err := s.writer.Write(packet(kind, payload)); err != nil {
		return nil, err
	}
	return s.expect(kind)
}
