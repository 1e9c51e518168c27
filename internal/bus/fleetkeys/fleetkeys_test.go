package fleetkeys

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	natsserver "github.com/nats-io/nats-server/v2/server"

	"github.com/tellwatt/tellwatt/internal/testenv"
)

func TestUpdateKeepsKeysAndPublishesNoSecret(t *testing.T) {
	directory := filepath.Join(t.TempDir(), "keys")
	read := func(name string) string {
		data, err := os.ReadFile(filepath.Join(directory, name))
		if err != nil {
			t.Fatal(err)
		}
		return strings.TrimSpace(string(data))
	}
	if created, err := Update(directory, []string{"hall"}); err != nil || len(created) != 2 {
		t.Fatalf("%v, %v", created, err)
	}
	hall := read(Collector("hall"))
	if created, err := Update(directory, []string{"shed", "hall"}); err != nil || !slices.Equal(created, []string{Collector("shed")}) {
		t.Fatalf("%v, %v", created, err)
	}
	if accounts := read(Accounts); read(Collector("hall")) != hall || strings.Contains(accounts, hall) || strings.Count(accounts, "nkey") != 3 {
		t.Errorf("the key changed, or the accounts are wrong:\n%s", accounts)
	}
	for _, name := range []string{"push", "../hall", "*", "Hall 2", ""} {
		if _, err := Update(directory, []string{name}); err == nil {
			t.Errorf("%q was taken as a collector's name", name)
		}
	}
}

func TestIncludedConfigurationSyncsEveryWriteAndKeepsStoreDirectory(t *testing.T) {
	directory := t.TempDir()
	testenv.Must(Update(directory, nil))
	path := filepath.Join(directory, "nats.conf")
	testenv.Check(t, os.WriteFile(path, []byte("jetstream: {store_dir: /var/lib/nats}\ninclude "+Accounts+"\n"), 0o600))
	if options := testenv.Must(natsserver.ProcessConfigFile(path)); !options.SyncAlways || options.StoreDir != "/var/lib/nats" {
		t.Errorf("SyncAlways is %v, and StoreDir is %q", options.SyncAlways, options.StoreDir)
	}
}
