package importer_test

import (
	"bytes"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"

	"github.com/tellwatt/tellwatt/internal/capture/importer"
	"github.com/tellwatt/tellwatt/internal/capture/importer/rosbag"
	"github.com/tellwatt/tellwatt/internal/testenv"
)

func TestRealRTDE(t *testing.T) {
	runs, _ := importRuns(t, importer.Options{}, testenv.Shared(t, "robots", "formats", "ur_rtde_record.csv.gz"))
	run := runs[0]
	first := run.Samples[0]
	if len(run.Samples) != 256 || run.Layout.Joints != 6 || first.Values[1] != -1.5707534360957034 || math.Abs(first.Values[7]+233.656) > 0.001 || formatStates(run) != "paused" {
		t.Errorf("%d samples, %s, from %+v", len(run.Samples), formatStates(run), first)
	}
}

func TestRTDEKeepsCurrentsIOAndOverride(t *testing.T) {
	const text = "timestamp actual_q_0 actual_current_0 target_current_0 actual_digital_input_bits output_bit_register_64 target_speed_fraction\r\r\n" +
		"1.5 0.25 -2.5 9 5 True 0.5\r\r\n1.6 0.26 nan 9 4 False 0.5\r\r\n"
	const expected = "time,j1,actual_current_0,actual_digital_input_bits,output_bit_register_64,override,state\n1.5,0.25,-2.5,5,1,50,\n1.6,0.26,,4,0,50,\n"
	if got := importText(t, importer.Options{}, text); got != expected {
		t.Errorf("got\n%s\nexpected\n%s", got, expected)
	}
}

// importText imports a robot's log and returns the text of the recording.
func importText(t *testing.T, options importer.Options, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "arm.csv")
	if _, err := importer.Import(t.Context(), writeFiles(t, text), path, options); err != nil {
		t.Fatal(err)
	}
	return string(testenv.Must(os.ReadFile(path)))
}

func TestRostopicJointsAreMatchedByName(t *testing.T) {
	const text = "%time,field.header.seq,field.header.stamp,field.header.frame_id,field.name0,field.name1,field.name2,field.position0,field.position1,field.position2\n" +
		"1772359205120400000,1,1772359205120000000,,joint_10,joint_2,left_finger,10,2,0\n" +
		"1772359205130400000,1,1772359205130000000,,left_finger,0.5\n" +
		"1772359205130400000,1,1772359205130000000,,a,b,c,d,1,2,3,4\n" +
		"1772359205130400000,1,5,,joint_10,joint_2,left_finger,10,2,0\n" +
		"1772359205140400000,2,1772359205140000000,,joint_2,left_finger,joint_10,2.5,0,10.5\n"
	for _, c := range []struct {
		joints   []string
		expected []float64
	}{{nil, []float64{2.5, 10.5}}, {[]string{"joint_10", "joint_2"}, []float64{10.5, 2.5}}} {
		runs, _ := importRuns(t, importer.Options{Joints: c.joints}, writeFiles(t, text)...)
		if samples := runs[0].Samples; len(samples) != 2 || math.Abs(samples[1].Time-1772359205.14) > 1e-6 || !slices.Equal(samples[1].Values, c.expected) {
			t.Errorf("with %v: %+v", c.joints, samples)
		}
	}
}

func readBagFile(t testing.TB, name string) []byte {
	t.Helper()
	data, err := os.ReadFile("testdata/" + name + ".mcap")
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func TestBags(t *testing.T) {
	encoder, _ := zstd.NewWriter(nil)
	for _, data := range [][]byte{readBagFile(t, "plain"), readBagFile(t, "zstd"), readBagFile(t, "lz4"), encoder.EncodeAll(readBagFile(t, "plain"), nil)} {
		runs, _ := importRuns(t, importer.Options{}, writeFiles(t, string(data))...)
		samples := runs[0].Samples
		if len(samples) != 8 || samples[4].Time != 1772359205.5 || !slices.Equal(samples[4].Values, []float64{1.5, 2.5, 3.5, 4.5, 5.5, 6.5}) {
			t.Errorf("%+v", samples)
		}
	}
}

func TestTruncatedAndCorruptBags(t *testing.T) {
	data := readBagFile(t, "plain")
	runs, notes := importRuns(t, importer.Options{}, writeFiles(t, string(data[:len(data)/2]))...)
	if count := len(runs[0].Samples); count == 0 || count >= 8 || !strings.Contains(notes, "cut off") {
		t.Errorf("%d samples: %s", count, notes)
	}
	data[len(data)/2]++
	if err := rosbag.ReadJointStates(bytes.NewReader(data), func(*rosbag.JointState) error { return nil }); err == nil {
		t.Error("a damaged chunk was read")
	}
}

// Run it with -fuzzminimizetime=1x, or its first find takes a minute to shrink and nothing else is tried.
func FuzzBag(f *testing.F) {
	plain := readBagFile(f, "plain")
	f.Add(readBagFile(f, "lz4"))
	// The first chunk's records, outside it and so without its checksum.
	f.Add(slices.Concat(rosbag.Magic, plain[bytes.Index(plain, []byte("sensor_msgs"))-15:][:1000]))
	f.Fuzz(func(t *testing.T, data []byte) {
		_ = rosbag.ReadJointStates(bytes.NewReader(data), func(state *rosbag.JointState) error {
			if math.IsNaN(state.Time) {
				t.Errorf("%+v", state)
			}
			return nil
		})
	})
}

func TestMTConnectDocuments(t *testing.T) {
	formatDocument := func(instanceID int, rows ...[3]int) string {
		text := fmt.Sprintf(`<?xml version="1.0"?><MTConnectStreams><Header instanceId="%d"/><Streams><DeviceStream name="mill">`, instanceID)
		for _, row := range rows {
			text += fmt.Sprintf(`<ComponentStream component="Linear" name="X"><Samples>
<Position dataItemId="x" subType="ACTUAL" sequence="%d0" timestamp="2026-03-01T09:00:%02dZ">%d</Position>
<Load dataItemId="xl" name="Xload" sequence="%[1]d1" timestamp="2026-03-01T09:00:%02[2]dZ">%[1]d</Load></Samples></ComponentStream>`, row[0], row[1], row[2])
		}
		return text + "</DeviceStream></Streams></MTConnectStreams>\n"
	}
	// The second document overlaps the first, the third follows a restart, and the fourth is truncated.
	text := formatDocument(7, [3]int{1, 1, 10}, [3]int{2, 2, 20}) + formatDocument(7, [3]int{2, 2, 20}, [3]int{3, 3, 30}) +
		formatDocument(8, [3]int{1, 9, 40}) + formatDocument(8, [3]int{2, 10, 50})[:200]
	const expected = "time,x,y,z,Xload,state\n1772355601,10,0,0,1,\n1772355602,20,0,0,2,\n1772355603,30,0,0,3,\n1772355609,40,0,0,1,\n"
	if got := importText(t, importer.Options{Channels: []string{"Xload"}}, text); got != expected {
		t.Errorf("got\n%s\nexpected\n%s", got, expected)
	}
}
