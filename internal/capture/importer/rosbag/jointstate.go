package rosbag

import (
	"bytes"
	"math"
)

// JointState is a sensor_msgs/msg/JointState, without velocities and efforts.
type JointState struct {
	Topic string
	// Time is the header's stamp in Unix seconds, or when it was recorded if it has none.
	Time      float64
	Names     []string
	Positions []float64
}

const (
	maxJoints    = 1000
	maxNameBytes = 1000
)

// decode reads the CDR form: four bytes that give the byte order, then values aligned to their size.
func (s *JointState) decode(payload []byte) (ok bool) {
	if len(payload) < 4 || payload[0] != 0 || payload[1] > 1 {
		return false
	}
	d := cdrDecoder{data: payload[4:], isBigEndian: payload[1] == 0}
	s.Time = float64(int32(d.readUint(4))) + float64(d.readUint(4))/1e9
	d.readString() // frame_id
	count := d.readUint(4)
	if count > maxJoints {
		return false
	}
	// Most messages repeat the last one's names, which then need no new strings.
	previousNames := s.Names
	s.Names, s.Positions = s.Names[:0], s.Positions[:0]
	for i := range int(count) {
		if name := d.readString(); i < len(previousNames) && previousNames[i] == string(name) {
			s.Names = append(s.Names, previousNames[i])
		} else {
			s.Names = append(s.Names, string(name))
		}
	}
	for count = d.readUint(4); count > 0 && !d.isTruncated; count-- {
		s.Positions = append(s.Positions, math.Float64frombits(d.readUint(8)))
	}
	return !d.isTruncated
}

// cdrDecoder reads CDR values in sequence. Past the end it returns zeros and sets isTruncated.
type cdrDecoder struct {
	data                     []byte
	offset                   int
	isBigEndian, isTruncated bool
}

func (d *cdrDecoder) readBytes(size uint64) []byte {
	if d.offset > len(d.data) || size > uint64(len(d.data)-d.offset) {
		d.isTruncated = true
		return nil
	}
	d.offset += int(size)
	return d.data[d.offset-int(size) : d.offset]
}

// readUint reads an integer of size bytes, which is aligned to its size.
func (d *cdrDecoder) readUint(size int) (value uint64) {
	d.offset += -d.offset & (size - 1)
	for i, b := range d.readBytes(uint64(size)) {
		if d.isBigEndian {
			i = size - 1 - i
		}
		value |= uint64(b) << (8 * i)
	}
	return value
}

func (d *cdrDecoder) readString() []byte {
	return bytes.TrimSuffix(d.readBytes(d.readUint(4)), []byte{0})
}
