package config

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"sort"
	"strconv"
	"strings"

	"github.com/tellwatt/tellwatt/internal/domain"
	"go.yaml.in/yaml/v3"
)

const maxFileBytes = 8 << 20

// Load reads a file over the defaults. Paths in it are relative to its directory.
func Load(path string) (Config, error) {
	c := Default()
	file, err := os.Open(path)
	if err != nil {
		return c, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxFileBytes+1))
	if err != nil {
		return c, err
	}
	if len(data) > maxFileBytes {
		return c, fmt.Errorf("%s: it is larger than the limit of %d MiB", path, maxFileBytes>>20)
	}
	c.Data = ""
	if err := c.decode(data); err != nil {
		return c, fmt.Errorf("%s: %w", path, addLineNumber(data, err))
	}
	paths := []*string{&c.Data, &c.Jobs, &c.TLS.Certificate, &c.TLS.Key, &c.NATS.NKey, &c.NATS.Credentials, &c.NATS.CA, &c.NATS.Certificate, &c.NATS.Key}
	for i := range c.Machines {
		paths = append(paths, &c.Machines[i].Model)
	}
	for _, p := range paths {
		*p = resolvePath(*p, filepath.Dir(path))
	}
	c.Data = cmp.Or(c.Data, Default().Data)
	for i, sink := range c.Sinks {
		if sink.ID == "" && sink.Name != "" {
			c.Sinks[i].ID = domain.IDFromName(sink.Name)
		}
	}
	var root yaml.Node
	err = yaml.Unmarshal(data, &root)
	c.Path, c.lines = path, map[string]int{}
	c.indexLines("", &root)
	return c, err
}

func resolvePath(path, directory string) string {
	if rest, ok := strings.CutPrefix(path, "~/"); ok {
		home, _ := os.UserHomeDir() // With no home, the path is relative.
		path = filepath.Join(home, rest)
	}
	if path == "" || filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(directory, path)
}

// The decoder's messages name Go types, and quote values that may be secret.
var (
	unknownKeyPattern = regexp.MustCompile(`field (.*) not found in type \S+`)
	wrongTypePattern  = regexp.MustCompile("(?s)cannot unmarshal !!\\w+ (`.*` )?into (\\S+)")
)

var indentationPattern = regexp.MustCompile(`^line \d+: (did not find expected (?:key|'-' indicator))$`)

func (c *Config) decode(data []byte) error {
	decoder := yaml.NewDecoder(bytes.NewReader(data))
	decoder.KnownFields(true)
	err := decoder.Decode(c)
	if typeErr, ok := errors.AsType[*yaml.TypeError](err); ok {
		return errors.New(describeTypeError(typeErr.Errors[0]))
	}
	if err != nil && !errors.Is(err, io.EOF) {
		return errors.New(cmp.Or(describePasteError(data), strings.TrimPrefix(err.Error(), "yaml: ")))
	}
	for {
		var rest *struct{}
		if err := decoder.Decode(&rest); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil || rest != nil {
			return errors.New("it holds more than one YAML document; remove the --- between them")
		}
	}
}

// describePasteError names a syntax error that is typical of pasted text and hard to see, if data has one.
func describePasteError(data []byte) string {
	for i, line := range strings.Split(string(data), "\n") {
		text := strings.TrimLeft(line, " ")
		switch trimmed := strings.TrimSpace(text); {
		case trimmed == "" || trimmed[0] == '#':
		case text[0] == '\t':
			return fmt.Sprintf("line %d: indent with spaces, not tabs", i+1)
		case strings.HasPrefix(text, "\u00a0") || strings.Contains(text, ":\u00a0"):
			return fmt.Sprintf("line %d: it has a no-break space, as text from a web page may; type a plain one", i+1)
		case strings.HasPrefix(text, "```"):
			return fmt.Sprintf("line %d: remove the ``` around the text", i+1)
		}
	}
	return ""
}

func describeTypeError(message string) string {
	if found := wrongTypePattern.FindStringSubmatch(message); found != nil {
		expected := "keys with values"
		switch kind := found[2]; {
		case strings.HasPrefix(kind, "[]"):
			expected = "a list"
		case !strings.Contains(kind, ".") || kind == "time.Duration" || kind == "recording.Kind":
			expected = cmp.Or(map[string]string{"bool": "true or false", "int": "a whole number", "float64": "a number", "time.Duration": "a time such as 30s"}[kind], "text")
		}
		return strings.Replace(message, found[0], "this must be "+expected, 1)
	}
	return unknownKeyPattern.ReplaceAllStringFunc(message, func(match string) string {
		if key := unknownKeyPattern.FindStringSubmatch(match)[1]; !strings.ContainsAny(key, ":/@") {
			return fmt.Sprintf("there is no key %.40q here", key)
		}
		return "a URL stands where a key should"
	})
}

// indexLines records the line of each key and list entry under node, by a path such as "machines.0".
func (c *Config) indexLines(prefix string, node *yaml.Node) {
	switch node.Kind {
	case yaml.DocumentNode:
		c.indexLines(prefix, node.Content[0])
	case yaml.MappingNode:
		for pair := range slices.Chunk(node.Content, 2) {
			c.lines[prefix+pair[0].Value] = pair[0].Line
			c.indexLines(prefix+pair[0].Value+".", pair[1])
		}
	case yaml.SequenceNode:
		// The decoder leaves empty entries out.
		for i, entry := range slices.DeleteFunc(node.Content, func(entry *yaml.Node) bool { return entry.ShortTag() == "!!null" }) {
			c.lines[prefix+strconv.Itoa(i)] = entry.Line
			c.indexLines(prefix+strconv.Itoa(i)+".", entry)
		}
	case yaml.ScalarNode, yaml.AliasNode:
	}
}

// ForgetLine records that a key's value no longer comes from the file.
func (c *Config) ForgetLine(key string) { delete(c.lines, key) }

// LocateError prefixes err with the file and the line of the first of keys that the file has. A field's
// error gets the line of that field under the key.
func (c *Config) LocateError(err error, keys ...string) error {
	if field, ok := errors.AsType[*domain.FieldError](err); ok && len(keys) == 1 {
		keys = []string{fmt.Sprintf("%s.%s.%d", keys[0], field.Key, field.Index), keys[0] + "." + field.Key, keys[0]}
	}
	for _, key := range keys {
		if line, ok := c.lines[key]; ok && err != nil {
			return fmt.Errorf("%s: line %d: %w", c.Path, line, err)
		}
	}
	return err
}

// addLineNumber locates a decoding error by finding the shortest prefix of data that gives the same
// error. The decoder names no line for some, and only the start of the enclosing block for wrong indentation.
func addLineNumber(data []byte, err error) error {
	message := err.Error()
	if match := indentationPattern.FindStringSubmatch(message); match != nil {
		message = match[1] + "; check the indentation and quotes"
	} else if strings.HasPrefix(message, "line ") {
		return err
	}
	lines := bytes.SplitAfter(data, []byte("\n"))
	index := sort.Search(len(lines), func(last int) bool {
		prefixErr := new(Config).decode(bytes.Join(lines[:last+1], nil))
		return prefixErr != nil && prefixErr.Error() == err.Error()
	})
	return fmt.Errorf("line %d: %s", index+1, message)
}
