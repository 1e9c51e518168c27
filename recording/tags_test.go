package recording

import (
	"slices"
	"strings"
	"testing"
)

func TestTagsRoundTrip(t *testing.T) {
	layout := Layout{Joints: 1, Channels: []string{"current"}, Override: true, Line: true, Part: true}
	if columns := layout.Columns(); !slices.Equal(columns, []string{"j1", "current", "override", "line", "part"}) {
		t.Errorf("columns = %q", columns)
	}
	values, longID := make([]float64, layout.Width()), strings.Repeat("7", MaxPartBytes)
	for part, expected := range map[string]string{"": "", "SN-0042": "SN-0042", "Gehäuse 1": "Gehäuse 1", "prefix" + longID: longID} {
		layout.SetTags(values, Tags{Override: 80, Line: 12, Part: part})
		if tags := layout.Tags(values); tags != (Tags{80, 12, expected}) {
			t.Errorf("part %q reads back as %+v", part, tags)
		}
	}
	if _, _, _, channels := layout.Split(values); len(channels) != 1 || len(layout.Names()) != len(values) {
		t.Errorf("%d channels and %d names for %d values", len(channels), len(layout.Names()), len(values))
	}
}
