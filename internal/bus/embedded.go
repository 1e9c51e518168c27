package bus

import (
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"runtime"
	"sync"
	"time"

	natsserver "github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
)

// embeddedServer is a NATS server inside this process.
//
// NATS can fsync after every message or at an interval, idle or not. Either wears out an SD card, so
// its interval is set to a day, and the writes that must survive a power cut call syncFiles.
type embeddedServer struct {
	*natsserver.Server
	directory string

	mu sync.Mutex
	// synced holds the state of each file and directory at its last fsync.
	synced map[string]fileState
}

type fileState struct{ size, modified int64 }

// Embed starts a NATS server inside this process, with its files in directory. It opens no port.
func Embed(directory string, log *slog.Logger) (*Bus, error) {
	server, err := natsserver.NewServer(&natsserver.Options{
		ServerName: "tellwatt", DontListen: true, NoSigs: true, NoLog: true, NoSystemAccount: true,
		JetStream: true, StoreDir: directory, MaxPayload: maxPayload,
		// Left unset, the limit follows the free disk space, and a fuller disk would refuse to start.
		JetStreamMaxStore: 1 << 50, JetStreamMaxMemory: 64 << 20,
		SyncInterval: 24 * time.Hour,
	})
	if err != nil {
		return nil, fmt.Errorf("start NATS: %w", err)
	}
	server.Start()
	if !server.ReadyForConnections(time.Minute) || !server.JetStreamEnabled() {
		server.Shutdown()
		return nil, fmt.Errorf("NATS could not open its files in %s", directory)
	}
	bus, err := Connect("", log, nats.InProcessServer(server))
	if err != nil {
		server.Shutdown()
		return nil, err
	}
	bus.embedded = &embeddedServer{Server: server, directory: directory}
	return bus, nil
}

// IsEmbedded reports whether the server runs inside this process.
func (b *Bus) IsEmbedded() bool { return b.embedded != nil }

// syncFiles makes all acknowledged messages survive a power cut. A cluster's servers do that
// themselves, as FormatAccounts configures them.
func (b *Bus) syncFiles() error {
	server := b.embedded
	if server == nil {
		return nil
	}
	server.mu.Lock()
	defer server.mu.Unlock()
	synced := map[string]fileState{}
	err := filepath.Walk(server.directory, func(path string, info fs.FileInfo, err error) error {
		if err == nil {
			if synced[path] = (fileState{info.Size(), info.ModTime().UnixNano()}); synced[path] != server.synced[path] {
				err = syncPath(path, info.IsDir())
			}
		}
		if errors.Is(err, fs.ErrNotExist) && path != server.directory {
			return nil // NATS has just purged it.
		}
		return err
	})
	if err != nil {
		return fmt.Errorf("sync the streams: %w", err)
	}
	server.synced = synced
	return nil
}

func syncPath(path string, isDirectory bool) error {
	flag := os.O_WRONLY
	if isDirectory {
		if flag = os.O_RDONLY; runtime.GOOS == "windows" {
			return nil // Windows cannot sync a directory.
		}
	}
	file, err := os.OpenFile(path, flag, 0)
	if err != nil {
		return err
	}
	return errors.Join(file.Sync(), file.Close())
}

// StorageFailure returns why the embedded server has stopped storing, as it does permanently once a
// write has failed. It returns nil for a cluster, whose servers have health checks of their own.
func (b *Bus) StorageFailure() error {
	if b.embedded == nil {
		return nil
	}
	if !b.embedded.JetStreamEnabled() {
		return errors.New("JetStream has shut down")
	}
	if _, err := os.Stat(b.embedded.directory); err != nil {
		return err
	}
	for _, failure := range b.embedded.Healthz(&natsserver.HealthzOptions{Details: true}).Errors {
		// The readiness check times out after a millisecond, which says nothing about storage.
		if failure.Type != natsserver.HealthzErrorConn {
			return errors.New(failure.Error)
		}
	}
	return nil
}
