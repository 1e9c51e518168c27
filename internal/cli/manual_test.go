package cli

import (
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/tellwatt/tellwatt/internal/testenv"
	"github.com/tellwatt/tellwatt/recording/fileio"
	"github.com/tellwatt/tellwatt/sim/printsim"
	"github.com/tellwatt/tellwatt/sim/robotsim"
)

var (
	fencedBlockPattern = regexp.MustCompile("(?ms)^ *```.*?^ *```")
	codeSpanPattern    = regexp.MustCompile("`([^`]+)`")
	programPattern     = regexp.MustCompile(`^(tellwatt|go|sudo|docker|goreleaser|journalctl) `)
	shellSuffixPattern = regexp.MustCompile(`\s+(#|>|&|\|)(\s.*)?$`)
	linkPattern        = regexp.MustCompile(`\]\(([^)#:]*)(?:#([^)]*))?\)`)
	headingPattern     = regexp.MustCompile(`(?m)^#+ (.*)$`)
	punctuationPattern = regexp.MustCompile(`[^\pL\pN _-]`)
)

// readPages returns the text of each Markdown page by its path from the repository's root.
func readPages(t *testing.T) map[string]string {
	root, pages := os.DirFS(testenv.Root(t)), map[string]string{}
	for _, path := range append(testenv.Must(fs.Glob(root, "*.md")), testenv.Must(fs.Glob(root, "docs/*.md"))...) {
		pages[path] = string(testenv.Must(fs.ReadFile(root, path)))
	}
	return pages
}

// extractCommands returns the command lines in a page's code blocks and code spans, in order, without
// comments and redirections.
func extractCommands(page string) (commands []string) {
	isFenced := false
	for line := range strings.Lines(page) {
		var candidates []string
		switch {
		case strings.HasPrefix(strings.TrimSpace(line), "```"):
			isFenced = !isFenced
		case isFenced || strings.HasPrefix(line, "    "):
			candidates = strings.Split(line, "&&")
		default:
			for _, match := range codeSpanPattern.FindAllStringSubmatch(line, -1) {
				candidates = append(candidates, match[1])
			}
		}
		for _, candidate := range candidates {
			if candidate = strings.TrimSpace(candidate); programPattern.MatchString(candidate) {
				commands = append(commands, shellSuffixPattern.ReplaceAllString(candidate, ""))
			}
		}
	}
	return commands
}

func TestManualLinksResolve(t *testing.T) {
	pages := readPages(t)
	for path, page := range pages {
		for _, link := range linkPattern.FindAllStringSubmatch(page, -1) {
			target, anchor := path, link[2]
			if link[1] != "" {
				target = filepath.ToSlash(filepath.Join(filepath.Dir(path), link[1]))
			}
			if _, err := os.Stat(filepath.Join(testenv.Root(t), target)); err != nil {
				t.Errorf("%s links to the missing file %s", path, target)
				continue
			}
			headings := headingPattern.FindAllStringSubmatch(fencedBlockPattern.ReplaceAllString(pages[target], ""), -1)
			if anchor != "" && !slices.ContainsFunc(headings, func(heading []string) bool {
				return anchor == strings.ReplaceAll(punctuationPattern.ReplaceAllString(strings.ToLower(heading[1]), ""), " ", "-")
			}) {
				t.Errorf("%s links to the missing heading %s#%s", path, target, anchor)
			}
		}
		if strings.HasPrefix(path, "docs/") && !strings.Contains(pages["README.md"], "("+path+")") {
			t.Errorf("README.md does not link to %s", path)
		}
	}
}

func TestManualUsesExistingCommandsAndFlags(t *testing.T) {
	for path, page := range readPages(t) {
		for _, command := range extractCommands(page) {
			arguments, isTellwatt := strings.CutPrefix(command, "tellwatt ")
			if !isTellwatt {
				continue
			}
			root := newRootCommand()
			root.InitDefaultCompletionCmd()
			cmd, rest, err := root.Find(strings.Fields(arguments))
			if err == nil {
				cmd.InitDefaultHelpFlag()
				err = cmd.ParseFlags(rest)
			}
			if err != nil {
				t.Errorf("%s: %s: %v", path, command, err)
			}
		}
	}
}

// externalCommands lists the start pages' commands that would recurse or change the system.
var externalCommands = []string{
	// .ci/run and .ci/packages run the equivalents of these.
	"go test ./...",
	"go install ./cmd/tellwatt",
	"go install github.com/tellwatt/tellwatt/cmd/tellwatt@latest",
	"goreleaser release --snapshot --clean",
	"sudo dpkg -i dist/tellwatt_*_linux_arm64.deb",
	// docs/install.md states that CI does not run these.
	"docker build -t tellwatt .",
	"docker run -p 127.0.0.1:8470:8470 -v tellwatt:/data tellwatt",
	"sudo systemctl enable --now tellwatt",
	"journalctl -u tellwatt",
}

func TestStartPageCommandsSucceed(t *testing.T) {
	testenv.SkipUnlessLong(t)
	pages := readPages(t)
	for _, path := range []string{"README.md", "docs/install.md", "docs/first-printer.md", "docs/first-robot.md"} {
		t.Run(filepath.Base(path), func(t *testing.T) {
			commands := extractCommands(pages[path])
			if len(commands) == 0 {
				t.Fatal("the page has no commands")
			}
			writeExampleFiles(t)
			// A token needs the database that the service creates at its first start.
			runExample(t, "tellwatt serve --data service")
			for _, command := range commands {
				if !slices.Contains(externalCommands, command) {
					runExample(t, command)
				}
			}
		})
	}
}

// writeExampleFiles changes to a new home directory with clean simulated recordings under the start pages' file names.
func writeExampleFiles(t *testing.T) {
	home := t.TempDir()
	t.Chdir(home)
	t.Setenv("TELLWATT_CONFIG", "")
	t.Setenv("TELLWATT_DATA", filepath.Join(home, "data"))
	t.Setenv("TELLWATT_JOBS", filepath.Join(home, "jobs"))
	for _, directory := range []string{"prints", "runs"} {
		testenv.Check(t, os.Mkdir(directory, 0o755))
	}
	for i, path := range []string{"prints/good-1", "prints/good-2", "prints/today"} {
		testenv.Check(t, fileio.Write(path, testenv.Must(printsim.Record(printsim.Config{Seed: uint64(i + 1)})).Run))
	}
	testenv.Check(t, os.Link("prints/today/job.gcode", "bracket.gcode"))
	for _, path := range []string{"runs/monday.csv", "today.csv"} {
		testenv.Check(t, fileio.Write(path, testenv.Must(robotsim.Record(robotsim.Script{CleanCycles: 30})).Run))
	}
}

// runExample runs one documented command and expects exit code 0. It replaces device URLs with fakes on
// loopback, shortens durations, and stops a server at its first output.
func runExample(t *testing.T, command string) {
	line := strings.NewReplacer("go run ./cmd/tellwatt ", "tellwatt ", "sudo -u tellwatt ", "", "/var/lib/tellwatt", "service").Replace(command)
	line, isTellwatt := strings.CutPrefix(line, "tellwatt ")
	if !isTellwatt {
		t.Errorf("%q is neither a tellwatt command nor in externalCommands", command)
		return
	}
	t.Run(strings.Fields(line)[0], func(t *testing.T) {
		var args, schemes []string
		for field := range strings.FieldsSeq(line) {
			if scheme, _, isURL := strings.Cut(field, "://"); isURL {
				schemes = append(schemes, scheme)
			} else if strings.Contains(field, "*") {
				args = append(args, testenv.Must(filepath.Glob(field))...)
			} else {
				args = append(args, field)
			}
		}
		if len(schemes) > 0 {
			args = append(args, "--duration", "6s", simDevices(t, len(schemes), append(schemes, "--wait", "0s")...))
		}
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		stdout, stderr := &untilListening{stop: func() {}}, &strings.Builder{}
		switch args[0] {
		case "serve":
			args, stdout.stop = append(args, "--listen", "127.0.0.1:0"), cancel
		case "sim":
			stdout.stop = cancel
		case "record":
			// A recording of a few seconds must not join the training recordings.
			args = append(args, "-o", t.TempDir())
		}
		if code := Run(ctx, args, strings.NewReader(""), stdout, stderr); code != 0 {
			t.Errorf("%s: exit code %d\n%s%s", command, code, stdout, stderr)
		}
	})
}
