package bus

import (
	"bytes"
	"encoding/hex"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"

	"github.com/tellwatt/tellwatt/gcode"
	"github.com/tellwatt/tellwatt/internal/testenv"
)

// newRandomJob returns a job that exceeds uploadWindowBytes even when compressed.
func newRandomJob(seed uint64) (job *gcode.Job, hash string, compressed []byte) {
	random, text := rand.New(rand.NewPCG(seed, 0)), []byte{}
	for range 80_000 {
		text = fmt.Appendf(text, "G1 X%.5f Y%.5f\n", 200*random.Float64(), 200*random.Float64())
	}
	job = testenv.Must(gcode.FromBytes(text, gcode.Options{SkipTiming: true}))
	var buffer bytes.Buffer
	if err := CompressJob(&buffer, job); err != nil {
		panic(err)
	}
	sum := job.SHA256()
	return job, hex.EncodeToString(sum[:]), buffer.Bytes()
}

func TestJobOpensOnlyIfItsTextHasItsHash(t *testing.T) {
	store, ctx := embedded(t, 1<<20).Jobs("hall"), t.Context()
	testenv.Check(t, store.Prepare(ctx, Storage{Replicas: 1}))
	job, hash, compressed := newRandomJob(1)
	_, _, other := newRandomJob(2)
	putAndOpen := func(content []byte) (*gcode.Job, error) {
		path := filepath.Join(t.TempDir(), "job")
		testenv.Check(t, os.WriteFile(path, content, 0o600))
		file := testenv.Must(os.Open(path))
		defer file.Close()
		testenv.Check(t, store.PutCompressedJob(ctx, hash, file))
		return store.OpenJob(ctx, hash, t.TempDir())
	}
	if _, err := store.OpenJob(ctx, hash, t.TempDir()); !errors.Is(err, ErrUnusable) {
		t.Errorf("a missing job: %v", err)
	}
	damaged := bytes.Clone(compressed)
	clear(damaged[1000:2000])
	for name, content := range map[string][]byte{"truncated": compressed[:len(compressed)/2], "damaged": damaged, "another job": other} {
		if _, err := putAndOpen(content); !errors.Is(err, ErrUnusable) {
			t.Errorf("%s: %v", name, err)
		}
	}
	// A spool of an earlier version holds plain text.
	var plain bytes.Buffer
	testenv.Must(plain.ReadFrom(job.Text()))
	for name, content := range map[string][]byte{"compressed": compressed, "plain": plain.Bytes()} {
		if opened, err := putAndOpen(content); err != nil || opened.Info() != job.Info() {
			t.Errorf("%s: %v", name, err)
		}
	}
}
