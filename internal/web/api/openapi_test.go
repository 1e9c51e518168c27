package api

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
	"log/slog"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"strings"
	"testing"

	"github.com/tellwatt/tellwatt/internal/hub"
	"github.com/tellwatt/tellwatt/internal/testenv"
)

type schema struct {
	Ref        string             `json:"$ref"`
	Properties map[string]*schema `json:"properties"`
	Items      *schema            `json:"items"`
	Enum       []string           `json:"enum"`
	Type       jsontext.Value     `json:"type"`
}

type content struct {
	Content map[string]struct {
		Schema *schema `json:"schema"`
	} `json:"content"`
}

type document struct {
	Paths map[string]map[string]struct {
		OperationID string `json:"operationId"`
		Parameters  []struct {
			Name   string  `json:"name"`
			Schema *schema `json:"schema"`
		} `json:"parameters"`
		RequestBody content            `json:"requestBody"`
		Responses   map[string]content `json:"responses"`
	} `json:"paths"`
	Components struct {
		Schemas map[string]*schema `json:"schemas"`
	} `json:"components"`
}

// listElements returns an entry for each operation, parameter, field and enum value. It leaves out
// the schemas' names, which no request or response shows.
func listElements(t *testing.T, data []byte) map[string]bool {
	var doc document
	testenv.Check(t, json.Unmarshal(data, &doc))
	elements := map[string]bool{}
	var addSchema func(prefix string, s *schema)
	addSchema = func(prefix string, s *schema) {
		if s == nil {
			return
		}
		if s.Ref != "" {
			s = doc.Components.Schemas[path.Base(s.Ref)]
		}
		elements[prefix+": "+string(s.Type)] = true
		for _, value := range s.Enum {
			elements[prefix+" = "+value] = true
		}
		for name, property := range s.Properties {
			addSchema(prefix+"."+name, property)
		}
		addSchema(prefix+"[]", s.Items)
	}
	for route, operations := range doc.Paths {
		for method, op := range operations {
			prefix := strings.Join([]string{method, route, op.OperationID}, " ")
			for _, parameter := range op.Parameters {
				addSchema(prefix+" ?"+parameter.Name, parameter.Schema)
			}
			bodies := maps.Clone(op.Responses)
			bodies["request"] = op.RequestBody
			for name, body := range bodies {
				elements[prefix+" "+name] = true
				for mediaType, media := range body.Content {
					addSchema(prefix+" "+name+" "+mediaType+" ", media.Schema)
				}
			}
		}
	}
	return elements
}

// testdata/openapi.json is the document of the last release. The API may add to it, and nothing else.
func TestAPIKeepsEverythingThatWasReleased(t *testing.T) {
	response := httptest.NewRecorder()
	New(new(hub.Hub), nil, slog.Default()).ServeHTTP(response, httptest.NewRequest(http.MethodGet, Prefix+"/openapi.json", nil))
	current, released := listElements(t, response.Body.Bytes()), listElements(t, testenv.Must(os.ReadFile("testdata/openapi.json")))
	if len(released) < 1000 {
		t.Fatalf("the released document has only %d elements", len(released))
	}
	for element := range released {
		if !current[element] {
			t.Errorf("missing: %s", element)
		}
	}
}
