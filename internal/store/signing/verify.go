package signing

import (
	"archive/zip"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/tellwatt/tellwatt/recording/fileio"
)

// maxRecordBytes allows for tens of thousands of alerts.
const maxRecordBytes = 32 << 20

// Check checks a run's directory or zip file, or else a record or a signed page on its own, for which withFiles is false.
func (p PublicKey) Check(path string) (record Record, withFiles bool, err error) {
	info, err := os.Stat(path)
	if err != nil {
		return record, false, err
	}
	directory := os.DirFS(path)
	if !info.IsDir() {
		archive, err := fileio.OpenZip(path)
		if errors.Is(err, zip.ErrFormat) && !strings.EqualFold(filepath.Ext(path), ".zip") {
			record, err = p.readRecord(os.DirFS(filepath.Dir(path)), filepath.Base(path))
			return record, false, err
		}
		if err != nil {
			return record, false, err
		}
		defer archive.Close()
		directory = archive
	}
	if record, err = p.readRecord(directory, FileName); err != nil {
		return record, true, err
	}
	return record, true, record.checkFiles(directory)
}

func (p PublicKey) readRecord(directory fs.FS, name string) (Record, error) {
	file, err := directory.Open(name)
	if errors.Is(err, fs.ErrNotExist) {
		return Record{}, fmt.Errorf("it holds no %s; a run gets one when it has ended", name)
	}
	if err != nil {
		return Record{}, err
	}
	defer file.Close()
	signed, err := io.ReadAll(io.LimitReader(file, maxRecordBytes))
	if err != nil {
		return Record{}, err
	}
	if isPage(signed) {
		return p.verifyPage(signed)
	}
	return p.verifyEnvelope(signed)
}
