package config_test

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/tellwatt/tellwatt/internal/server"
	"github.com/tellwatt/tellwatt/internal/server/config"
	"github.com/tellwatt/tellwatt/internal/testenv"
)

func loadText(t *testing.T, text string) (config.Config, string, error) {
	path := filepath.Join(t.TempDir(), "tellwatt.yaml")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	c, err := config.Load(path)
	if err == nil {
		c, err = server.CompleteConfig(c)
	}
	return c, filepath.Dir(path), err
}

func TestFileVariantsLoadAlike(t *testing.T) {
	const text = "data: here\nblind_after: 1m\nmachines:\n  - name: Prusa MK4 (left)\n    devices: [shelly://plug.example]\n    model: mk4.model\n"
	for _, saved := range []string{text, "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n"), "---\n" + text, text + "---\n"} {
		c, directory, err := loadText(t, saved)
		if err != nil {
			t.Fatalf("%q: %v", saved, err)
		}
		m := c.Machines[0]
		if c.Data != filepath.Join(directory, "here") || c.BlindAfter != time.Minute || c.Listen != config.Default().Listen ||
			m.ID != "prusa-mk4-left" || m.Kind != "printer" || m.Model != filepath.Join(directory, "mk4.model") {
			t.Errorf("%q gave %+v", saved, c)
		}
	}
	if c, _, err := loadText(t, "# nothing yet\n"); err != nil || c.Data != config.Default().Data {
		t.Errorf("an empty file gave %+v, %v", c, err)
	}
	home, _ := os.UserHomeDir()
	if c, _, err := loadText(t, "data: ~/watch\n"); err != nil || c.Data != filepath.Join(home, "watch") {
		t.Errorf("a path in the home directory gave %q, %v", c.Data, err)
	}
}

func TestSinkIDIsDerivedFromItsName(t *testing.T) {
	c, _, err := loadText(t, "sinks:\n  - name: Anna's phone\n    url: ntfy://ntfy.example/workshop\n")
	if err != nil || c.Sinks[0].ID != "anna-s-phone" {
		t.Errorf("got %+v, %v", c.Sinks, err)
	}
}

func TestErrorsGiveLineAndCauseWithoutSecrets(t *testing.T) {
	for text, expected := range map[string]string{
		"machines:\n  - name: a\n    devices:\n      - shelly://plug\n      - moonraker://host:99999": `line 5: machine "a": devices: port 99999`,
		"machines:\n  - name: a\n    kind: robot\n    run_minutes: -1":                                `line 4: machine "a": run_minutes: -1`,
		"sinks:\n  - name: a\n    url: ftp://s3cret@host":                                             "line 3: sink: url",
		"machines:\n  - name: a\n   kind: robot\ndemo: true":                                          "line 3: did not find expected '-' indicator; check the indentation",
		"demo: true\ntls:\n    key: a\n  certificate: b":                                              "line 4: did not find expected key",
		"lisen: x": `line 1: there is no key "lisen"`,
		"machines:\n  - name: a\n    pauze: true":                      `line 3: there is no key "pauze"`,
		"machines:\n  - name: a\n    devices: s3cret://plug":           "line 3: this must be a list",
		"sinks:\n  - s3cret://host":                                    "line 2: this must be keys with values",
		"sinks:\n  - https://host/s3cret: x":                           "line 2: a URL stands",
		"demo: s3cret":                                                 "line 1: this must be true or false",
		"blind_after: 30":                                              "line 1: this must be a time",
		"listen: a:1\nlisten: b:2":                                     "line 2",
		"listen:\n\tx":                                                 "line 2",
		"demo: true\n---\nlisten: a:1":                                 "more than one",
		"machines: [{name: a, devices: ['shely://s3cret@plug']}]":      `line 1: machine "a"`,
		"machines: [{name: a, kind: robot}, {name: A, kind: printer}]": "same ID",
		"sinks: [{id: a, url: 'ftp://s3cret@host'}]":                   "line 1: sink",
		"machines:\n  - {name: a, kind: robot}\n  -\n  - name: b":      `line 4: machine "b"`,
		"machines:\n\t- name: a":                                       "line 2: indent with spaces",
		"demo:\u00a0true\nlisten: a:1":                                 "line 1: it has a no-break space",
		"```yaml\ndemo: true\n```":                                     "line 1: remove the ```",
		"demo: true\nurl: *absent\nlisten: a:1":                        "line 2: unknown anchor",
		"demo: true\n\nurl: caf\xe9\n":                                 "line 3",
		"listen: a: 1":                                                 "line 1",
		"demo: true\nlisten: a:99999":                                  "line 2: listen",
		"nats:\n  url: nats://a.example\n  replicas: 9":                "line 3: nats: replicas is 9",
		"keep_days: 1\nkeep_gigabytes: 0":                              "line 2",
		"keep_days: 0":                                                 "line 1: ",
		"keep_gigabytes: -1":                                           "line 1: ",
		"heartbeat: s3cret":                                            "eartbeat",
		"listen: 8470":                                                 "HOST:PORT",
		"url: https://a.example/tellwatt":                              "url must be",
		"tls: {certificate: a.pem}":                                    "together",
		"roles: [worker]":                                              "--nats",
		"roles: [boss]":                                                "not a role",
		"collector: Hall 2":                                            "usable name",
	} {
		if _, _, err := loadText(t, text); err == nil || !strings.Contains(err.Error(), expected) || !strings.Contains(err.Error(), "tellwatt.yaml: line ") || strings.Contains(err.Error(), "s3cret") {
			t.Errorf("%q: got %v, expected %q", text, err, expected)
		}
	}
}

func TestExamplesInTheDocsLoad(t *testing.T) {
	page, err := os.ReadFile(filepath.Join(testenv.Root(t), "docs", "configuration.md"))
	examples := regexp.MustCompile("(?s)```yaml\r?\n(.*?)```").FindAllSubmatch(page, -1)
	if len(examples) == 0 {
		t.Fatalf("no examples: %v", err)
	}
	for _, example := range examples {
		if _, _, err := loadText(t, string(example[1])); err != nil {
			t.Error(err)
		}
	}
}

// The file has every key of the first release. The decoder is strict, so a renamed key fails to load.
func TestEveryReleasedKeyLoads(t *testing.T) {
	const path = "testdata/every-key.yaml"
	c := testenv.Must(config.Load(path))
	testenv.Must(server.CompleteConfig(c))
	got, text := string(testenv.Must(yaml.Marshal(c))), string(testenv.Must(os.ReadFile(path)))
	for line := range strings.Lines(text) {
		if line = strings.Trim(line, " -\r\n"); !strings.Contains(got, line) {
			t.Errorf("%q did not survive in:\n%s", line, got)
		}
	}
}
