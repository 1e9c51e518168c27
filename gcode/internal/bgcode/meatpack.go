package bgcode

// MeatPack holds the 15 commonest characters in four bits each. Two signal bytes start a command.
const (
	signal        = 0xff
	startPacking  = 251
	stopPacking   = 250
	resetPacking  = 249
	omitSpaces    = 247
	keepSpaces    = 246
	literalByte   = 0xf
	withSpaces    = "0123456789. \nGX"
	withoutSpaces = "0123456789.E\nGX"
)

func decodeMeatPack(compressed []byte) []byte {
	out := spaceRestorer{text: make([]byte, 0, 2*len(compressed)), last: '\n'}
	packing, alphabet := false, withSpaces
	for i := 0; i < len(compressed); i++ {
		b := compressed[i]
		switch {
		case b == signal && i+2 < len(compressed) && compressed[i+1] == signal:
			i += 2
			switch compressed[i] {
			case startPacking:
				packing = true
			case stopPacking, resetPacking:
				packing = false
			case omitSpaces:
				alphabet = withoutSpaces
			case keepSpaces:
				alphabet = withSpaces
			}
		case !packing:
			out.add(b)
		default:
			for _, code := range [2]byte{b & 0xf, b >> 4} {
				if code != literalByte {
					if out.add(alphabet[code]); alphabet[code] == '\n' {
						break
					}
				} else if i++; i < len(compressed) {
					out.add(compressed[i])
				}
			}
		}
	}
	return out.text
}

// spaceRestorer reinserts the spaces that MeatPack removed from G commands.
type spaceRestorer struct {
	text      []byte
	last      byte
	inCommand bool
}

func (s *spaceRestorer) add(b byte) {
	if s.last == '\n' {
		s.inCommand = b == 'G'
	}
	if s.inCommand && b >= 'A' && s.last != ' ' {
		switch b {
		case 'X', 'Y', 'Z', 'E', 'F', 'I', 'J', 'R', 'S', 'P', 'W', 'H', 'C', 'A':
			s.text = append(s.text, ' ')
		}
	}
	s.text, s.last = append(s.text, b), b
}
