package importer

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"

	"github.com/tellwatt/tellwatt/gcode"
	"github.com/tellwatt/tellwatt/internal/capture"
	"github.com/tellwatt/tellwatt/internal/capture/importer/rosbag"
	"github.com/tellwatt/tellwatt/internal/textfile"
	"github.com/tellwatt/tellwatt/internal/textfile/table"
)

// input is a file of a known format. Exactly one of the fields after path is set.
type input struct {
	path      string
	isMeter   bool
	readHost  func(m *importer, path string) ([]capture.Logged, error)
	readRobot func(m *importer, path string, w *robotWriter) error
	job       *gcode.Job
}

const supportedFormats = "klippy.log, OctoPrint's serial.log, a table with a time and a power or energy (name other columns with --pick), " +
	"a Universal Robots RTDE CSV, a rostopic CSV, a ROS 2 MCAP bag, MTConnect documents, or a G-code job"

// headBytes exceeds the configuration at the start of a klippy.log.
const headBytes = 2 << 20

var (
	klippyLine    = regexp.MustCompile(`^(Stats \d+\.\d: |Start printer at |=+ Log rollover at )`)
	mtconnectLine = regexp.MustCompile(`<MTConnect(Streams|Devices|Error)`)
	serialLine    = regexp.MustCompile(`^\d{4}-[-\d :,]{18} - (Send:|Recv:|>>>|<<<) `)
)

func detectFormat(path string, options Options) (input, error) {
	in := input{path: path}
	head, err := readHead(path)
	switch {
	case err != nil:
	case len(head) == 0:
		err = fmt.Errorf("%s: the file is empty", path)
	case bytes.HasPrefix(head, rosbag.Magic):
		in.readRobot = (*importer).readBag
	case bytes.HasPrefix(head, []byte("SQLite format 3")) || bytes.HasPrefix(head, []byte("#ROSBAG V")):
		err = fmt.Errorf("%s: convert this bag first, with `ros2 bag convert` to MCAP or `rostopic echo -p -b`", path)
	case hasLine(head, klippyLine):
		in.readHost = (*importer).readKlippy
	case hasLine(head, serialLine):
		in.readHost = (*importer).readSerial
	case hasLine(head, mtconnectLine):
		in.readRobot = (*importer).readMTConnect
	default:
		err = in.detectTableOrJob(options)
	}
	return in, err
}

func hasLine(text []byte, pattern *regexp.Regexp) bool {
	for lines := textfile.NewLineScanner(bytes.NewReader(text), maxLogLineBytes); lines.Scan(); {
		if pattern.Match(lines.Bytes()) {
			return true
		}
	}
	return false
}

func (in *input) detectTableOrJob(options Options) error {
	rows, tableErr := openTable(in.path, options.Format, func(columns table.Columns) bool {
		return isRTDEHeader(columns) || isRostopicHeader(columns) || options.meterOptions().IsMeterHeader(columns)
	})
	if tableErr == nil {
		switch {
		case isRTDEHeader(rows.Columns):
			in.readRobot = (*importer).readRTDE
		case isRostopicHeader(rows.Columns):
			in.readRobot = (*importer).readRostopic
		default:
			in.isMeter = true
		}
		return rows.Close()
	}
	var err error
	if in.job, err = gcode.Open(in.path, gcode.Options{}); !errors.Is(err, gcode.ErrNotGCode) {
		return err
	}
	if !errors.Is(tableErr, table.ErrNoHeader) {
		return tableErr
	}
	return fmt.Errorf("%s: this is none of the formats that can be imported: %s", in.path, supportedFormats)
}

func openTable(path string, format table.Format, isHeader func(table.Columns) bool) (*table.Reader, error) {
	return table.Open(path, table.Options{Format: format, IsHeader: isHeader, ExpectedColumns: "the format's columns"})
}

func readHead(path string) (head []byte, err error) {
	err = withFile(path, func(content io.Reader) error {
		// A file that is truncated or damaged later gets its error when it is read in full.
		if head, err = io.ReadAll(io.LimitReader(content, headBytes)); len(head) > 0 {
			return nil
		}
		return err
	})
	return head, err
}

// withFile calls read with the file's decompressed content, and adds path to any error.
func withFile(path string, read func(io.Reader) error) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	if info, err := file.Stat(); err == nil && !info.Mode().IsRegular() {
		return fmt.Errorf("%s: this is not a regular file; if it is a directory, name the file inside it", path)
	}
	content, err := textfile.Decompress(file)
	if err == nil {
		err = read(content)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return nil
}
