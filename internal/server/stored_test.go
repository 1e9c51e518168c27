package server_test

import (
	"bytes"
	"database/sql"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"testing"

	st "github.com/tellwatt/tellwatt/internal/server/servertest"
	"github.com/tellwatt/tellwatt/internal/store"
	"github.com/tellwatt/tellwatt/internal/store/datadir"
	"github.com/tellwatt/tellwatt/internal/store/signing"
	"github.com/tellwatt/tellwatt/internal/testenv"
	"github.com/tellwatt/tellwatt/recording/fileio"
)

// Each testdata/stored-N is a data directory as schema version N left it, with its database as SQL and
// without its signing key. answers.json has what the API said of it then.
func TestDataDirectoryOfEveryVersionOpens(t *testing.T) {
	t.Parallel()
	directories := testenv.Must(filepath.Glob("testdata/stored-*"))
	if migrations := testenv.Must(os.ReadDir("../store/migrations")); len(directories) != len(migrations) {
		t.Errorf("there are %d migrations, but stored directories of %d versions", len(migrations), len(directories))
	}
	for _, stored := range directories {
		var then struct {
			Token, Key string
			Answers    map[string]json.RawMessage
		}
		testenv.Check(t, json.Unmarshal(testenv.Must(os.ReadFile(filepath.Join(stored, "answers.json"))), &then))
		s := startStored(t, stored)
		s.Token = then.Token
		for path, expected := range then.Answers {
			if got := s.Do("GET "+path, nil); !includes(got, expected) {
				t.Errorf("%s, %s:\n got %s\nexpected %s", stored, path, got, expected)
			}
		}
		for _, model := range testenv.Must(s.Hub.Models.List(store.Page{})).Items {
			testenv.Must(s.Hub.Models.Load(model.ID))
		}
		for _, run := range testenv.Must(s.Hub.Runs.List(store.RunFilter{})).Items {
			files := s.Download(run.ID)
			if loaded, err := fileio.Load(files.Recording(run.Header.Kind), fileio.Options{}); err != nil || len(loaded.Samples) < 20 {
				t.Errorf("%s, run %s: %d samples, %v", stored, run.ID, len(loaded.Samples), err)
			}
			if _, _, err := testenv.Must(signing.ParsePublicKey(then.Key)).Check(string(files)); run.Sealed && err != nil {
				t.Errorf("%s, run %s: %v", stored, run.ID, err)
			}
		}
		if next := s.Record("arm", st.Cycles(t, 4, 1, 2)); next.Alerts == 0 {
			t.Errorf("%s: the stored model sees nothing: %+v", stored, next.Assessment)
		}
	}
}

func startStored(t *testing.T, stored string) *st.Server {
	c := st.Config(t)
	directory := datadir.Directory(c.Data)
	c.Jobs = directory.Path("jobs")
	testenv.Check(t, os.CopyFS(c.Data, os.DirFS(stored)))
	dump := bytes.ReplaceAll(testenv.Must(os.ReadFile(directory.Path("tellwatt.sql"))), []byte("http://sink.example/hook"), []byte(st.NewWebhook(t).URL))
	db := testenv.Must(sql.Open("sqlite", directory.Path(datadir.Database)))
	_, err := db.ExecContext(t.Context(), string(dump))
	testenv.Check(t, errors.Join(err, db.Close()))
	return st.Start(t, c)
}

// includes reports whether one JSON value has all that another has. Its objects may have more fields.
func includes(got, expected json.RawMessage) bool {
	var gotFields, expectedFields map[string]json.RawMessage
	if json.Unmarshal(expected, &expectedFields) == nil && json.Unmarshal(got, &gotFields) == nil {
		for name, value := range expectedFields {
			if !includes(gotFields[name], value) {
				return false
			}
		}
		return true
	}
	var gotItems, expectedItems []json.RawMessage
	if json.Unmarshal(expected, &expectedItems) == nil && json.Unmarshal(got, &gotItems) == nil {
		return slices.EqualFunc(gotItems, expectedItems, includes)
	}
	var gotNumber, expectedNumber float64
	return bytes.Equal(got, expected) || json.Unmarshal(expected, &expectedNumber) == nil && json.Unmarshal(got, &gotNumber) == nil && gotNumber == expectedNumber
}
