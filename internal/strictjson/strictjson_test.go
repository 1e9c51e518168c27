package strictjson_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tellwatt/tellwatt/internal/strictjson"
)

func TestUnmarshal(t *testing.T) {
	type item struct {
		Size int    `json:"size"`
		Note string `json:"note,omitzero"`
	}
	for text, expected := range map[string]string{
		`[{"size":0},{"size":1,"note":"a"}]`: "<nil>",
		`[{"size":0},{"note":"a"}]`:          `"/1/size" is missing`,
		`[{"size":0,"Note":"a"}]`:            "unknown",
		`[{"size":0,"size":1}]`:              "duplicate",
	} {
		if err := strictjson.Unmarshal([]byte(text), new([]item)); !strings.Contains(fmt.Sprint(err), expected) {
			t.Errorf("%s: error is %v, expected %s", text, err, expected)
		}
	}
}
