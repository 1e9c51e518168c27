//go:build unix

package marlin

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/creack/pty"
	"golang.org/x/sys/unix"
	"golang.org/x/term"
)

// terminal is a pseudo-terminal that passes bytes unchanged. Another program opens its name as a
// serial port.
type terminal struct {
	*os.File
	// far is held open, so that the other program can come and go.
	far *os.File
}

func openTerminal() (*terminal, error) {
	near, far, err := pty.Open()
	if err != nil {
		return nil, err
	}
	defer near.Close()
	// Only a file that starts out non-blocking has deadlines, and reads that Close ends.
	descriptor, err := unix.FcntlInt(near.Fd(), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return nil, errors.Join(err, far.Close())
	}
	_, err = term.MakeRaw(int(far.Fd()))
	err = errors.Join(err, unix.SetNonblock(descriptor, true))
	opened := &terminal{os.NewFile(uintptr(descriptor), far.Name()), far}
	if err != nil {
		return nil, errors.Join(err, opened.Close())
	}
	return opened, nil
}

// Write, like a real port, loses what nobody has read once the buffer is full. Otherwise a printer
// whose host has gone would be left waiting to send.
func (t *terminal) Write(data []byte) (int, error) {
	if err := t.SetWriteDeadline(time.Now().Add(time.Second)); err != nil {
		return 0, err
	}
	if size, err := t.File.Write(data); !errors.Is(err, os.ErrDeadlineExceeded) {
		return size, err
	}
	return len(data), nil
}

func (t *terminal) Close() error { return errors.Join(t.File.Close(), t.far.Close()) }

// link is a terminal under a name of the user's choice.
type link struct {
	*terminal
	path string
	lock *os.File
}

func openLink(path string) (io.ReadWriteCloser, error) {
	// Without the lock, a second tellwatt would take the name from one that a print passes through.
	lock, err := os.OpenFile(path+".lock", os.O_CREATE|os.O_RDONLY|unix.O_NOFOLLOW, 0o600)
	if err != nil {
		return nil, err
	}
	if err := unix.Flock(int(lock.Fd()), unix.LOCK_EX|unix.LOCK_NB); err != nil {
		return nil, errors.Join(fmt.Errorf("another tellwatt is using %s: %w", path, err), lock.Close())
	}
	opened, err := openTerminal()
	if err != nil {
		return nil, errors.Join(err, lock.Close())
	}
	// A run that was killed leaves its link behind. Nothing else is replaced.
	const digits = "0123456789"
	if old, _ := os.Readlink(path); strings.TrimRight(old, digits) == strings.TrimRight(opened.Name(), digits) {
		err = os.Remove(path)
	}
	if err = errors.Join(err, os.Symlink(opened.Name(), path)); err != nil {
		return nil, errors.Join(err, opened.Close(), lock.Close())
	}
	return link{opened, path, lock}, nil
}

func (l link) Close() error {
	return errors.Join(os.Remove(l.path), l.terminal.Close(), l.lock.Close())
}
