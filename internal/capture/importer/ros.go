package importer

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/tellwatt/tellwatt/internal/capture/importer/rosbag"
	"github.com/tellwatt/tellwatt/internal/textfile/table"
	"github.com/tellwatt/tellwatt/recording"
)

// jointStateReader reads a file's messages from the start, until visit returns an error.
type jointStateReader func(visit func(*rosbag.JointState) error) error

func (m *importer) readBag(path string, w *robotWriter) error {
	isTruncated := false
	err := m.writeJointStates(path, w, func(visit func(*rosbag.JointState) error) error {
		err := withFile(path, func(data io.Reader) error { return rosbag.ReadJointStates(data, visit) })
		if isTruncated = errors.Is(err, io.ErrUnexpectedEOF); isTruncated {
			return nil
		}
		return err
	})
	if isTruncated {
		m.addNote("%s is cut off, and was read up to there.", path)
	}
	return err
}

func isRostopicHeader(columns table.Columns) bool {
	return columns.Has("field.name0") && columns.Has("field.position0") && columns.Has("field.header.stamp")
}

// readRostopic reads the output of `rostopic echo -p` for JointState messages.
func (m *importer) readRostopic(path string, w *robotWriter) error {
	return m.writeJointStates(path, w, func(visit func(*rosbag.JointState) error) error {
		rows, err := table.Open(path, table.Options{Format: m.Format, IsHeader: isRostopicHeader, ExpectedColumns: "JointState fields"})
		if err != nil {
			return err
		}
		defer rows.Close()
		names, positions := findNumberedColumns(rows.Columns, "field.name"), findNumberedColumns(rows.Columns, "field.position")
		stampColumn := rows.Columns.Matches("field.header.stamp")[0]
		var state rosbag.JointState
		// The header is that of the first message, and another publisher may have more joints.
		rows.OnBadRow = func(error) { err = visit(&rosbag.JointState{}) }
		for err == nil && rows.Next() {
			if err = readJointRow(rows, stampColumn, names, positions, &state); err == nil {
				if err = visit(&state); err != nil {
					err = rows.LineError(err)
				}
			}
		}
		return cmp.Or(err, rows.Err())
	})
}

// readJointRow leaves the state without joints if the row is from a publisher with other ones,
// whose cells do not fit the heading.
func readJointRow(rows *table.Reader, stampColumn int, names, positions []int, state *rosbag.JointState) error {
	nanoseconds, err := rows.Number(stampColumn)
	if err == nil && nanoseconds == 0 {
		nanoseconds, err = rows.Number(0)
	}
	state.Time, state.Names, state.Positions = nanoseconds/1e9, state.Names[:0], state.Positions[:0]
	for i, column := range positions[:min(len(names), len(positions))] {
		position, parseErr := rows.Number(column)
		if parseErr != nil {
			state.Names, state.Positions = state.Names[:0], state.Positions[:0]
			break
		}
		state.Names, state.Positions = append(state.Names, rows.Text(names[i])), append(state.Positions, position)
	}
	return err
}

func (m *importer) writeJointStates(path string, w *robotWriter, read jointStateReader) error {
	topic, joints, err := m.chooseJoints(path, read)
	if err != nil {
		return err
	}
	w.layout.Joints = len(joints)
	values, skippedCount := make([]float64, len(joints)), 0
	err = read(func(state *rosbag.JointState) error {
		if state.Topic != topic {
			return m.ctx.Err()
		}
		for i, joint := range joints {
			index := slices.Index(state.Names, joint)
			if index < 0 || index >= len(state.Positions) {
				skippedCount++
				return m.ctx.Err()
			}
			values[i] = state.Positions[index]
		}
		return cmp.Or(m.ctx.Err(), w.write(state.Time, recording.Unannounced, values))
	})
	if skippedCount > 0 {
		m.addNote("%s: messages that lack one of these joints were left out: %d.", path, skippedCount)
	}
	return err
}

var errStopReading = errors.New("stop reading")

// chooseJoints looks at the first messages, since a gripper may publish on the arm's topic.
func (m *importer) chooseJoints(path string, read jointStateReader) (topic string, joints []string, err error) {
	const maxMessageCount = 2000
	namesByTopic, messageCount := map[string][]string{}, 0
	err = read(func(state *rosbag.JointState) error {
		if len(state.Names) > len(namesByTopic[state.Topic]) && len(state.Positions) > 0 {
			namesByTopic[state.Topic] = slices.Clone(state.Names)
		}
		if messageCount++; messageCount > maxMessageCount {
			return errStopReading
		}
		return nil
	})
	if err != nil && !errors.Is(err, errStopReading) {
		return "", nil, err
	} else if len(namesByTopic) == 0 {
		return "", nil, fmt.Errorf("%s: it holds no JointState message with positions", path)
	}
	topics := slices.Sorted(maps.Keys(namesByTopic))
	if topic = cmp.Or(m.Pick, "/joint_states"); m.Pick == "" && len(topics) == 1 {
		topic = topics[0]
	} else if namesByTopic[topic] == nil {
		return "", nil, fmt.Errorf("%s: name one topic with --pick; it has %.60q", path, topics[:min(len(topics), 20)])
	}
	names := namesByTopic[topic]
	if joints = m.Joints; joints == nil {
		joints = orderJoints(names)
	}
	if len(joints) == 0 || slices.ContainsFunc(joints, func(joint string) bool { return !slices.Contains(names, joint) }) {
		return "", nil, fmt.Errorf("%s: list the arm's joints from base to tool with --joints; the messages have %.60q", path, names)
	}
	m.addNote("%s: j1 to j%d are %.60q.", path, len(joints), joints)
	return topic, joints, nil
}

// knownJointNames lists the arms whose joints have no numbers: Universal Robots' and Motoman's.
var knownJointNames = [][]string{
	{"shoulder_pan_joint", "shoulder_lift_joint", "elbow_joint", "wrist_1_joint", "wrist_2_joint", "wrist_3_joint"},
	{"joint_s", "joint_l", "joint_e", "joint_u", "joint_r", "joint_b", "joint_t"},
	{"joint_s", "joint_l", "joint_u", "joint_r", "joint_b", "joint_t"},
}

// orderJoints returns an arm's joints from base to tool, or nil if their names do not determine it. The order
// within a message means nothing.
func orderJoints(names []string) []string {
	for _, arm := range knownJointNames {
		if joints := findBySuffix(names, arm); joints != nil {
			return joints
		}
	}
	tool, digits := regexp.MustCompile(`finger|gripper|knuckle`), regexp.MustCompile(`(\d+)\D*$`)
	numbered := map[int]string{}
	for _, name := range names {
		if tool.MatchString(name) {
			continue
		}
		match := digits.FindStringSubmatch(name)
		if match == nil {
			return nil
		}
		number, _ := strconv.Atoi(match[1])
		if numbered[number] != "" {
			return nil
		}
		numbered[number] = name
	}
	var joints []string
	for _, number := range slices.Sorted(maps.Keys(numbered)) {
		joints = append(joints, numbered[number])
	}
	return joints
}

// findBySuffix returns the one name with each suffix, or nil.
func findBySuffix(names, suffixes []string) (found []string) {
	for _, suffix := range suffixes {
		matches := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !strings.HasSuffix(name, suffix) })
		if len(matches) != 1 {
			return nil
		}
		found = append(found, matches[0])
	}
	return found
}
