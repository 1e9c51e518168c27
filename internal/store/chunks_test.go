package store

import (
	"bytes"
	"path/filepath"
	"slices"
	"testing"

	"github.com/tellwatt/tellwatt/internal/testenv"
)

func TestChunksRoundTripAndSmallOnesAreCompressed(t *testing.T) {
	db := testenv.Must(Open(t.Context(), filepath.Join(t.TempDir(), "db")))
	defer db.Close()
	released, large, small := []byte{1, 0, 1}, bytes.Repeat([]byte{3}, maxCompressedChunkBytes+1), bytes.Repeat([]byte{2}, maxCompressedChunkBytes)
	testenv.Check(t, db.Update(func(tx Tx) error {
		testenv.Check(t, tx.exec("INSERT INTO chunks (run, number, samples) VALUES ('r', 1, ?)", released))
		testenv.Check(t, tx.AddChunk("r", 2, large))
		return tx.AddChunk("r", 3, small)
	}))
	var chunks [][]byte
	for chunk, err := range db.Chunks("r") {
		testenv.Check(t, err)
		chunks = append(chunks, chunk)
	}
	if !slices.EqualFunc(chunks, [][]byte{released, large, small}, bytes.Equal) {
		t.Errorf("the %d chunks differ from those stored", len(chunks))
	}
	if number, last, err := db.LastChunk("r"); number != 3 || !bytes.Equal(last, small) || err != nil {
		t.Errorf("the last chunk has number %d and %d bytes: %v", number, len(last), err)
	}
	if size, err := db.queryOne[int]("size", "SELECT length(samples) FROM chunks WHERE number = 3"); size > len(small)/10 || err != nil {
		t.Errorf("the small chunk takes %d bytes: %v", size, err)
	}
}
