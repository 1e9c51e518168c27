//go:build !unix

package marlin

import (
	"errors"
	"fmt"
	"io"
	"os"
)

var errNoTerminals = fmt.Errorf("%w: this system has no pseudo-terminals; use host=PORT with a pair of virtual ports", errors.ErrUnsupported)

func openTerminal() (*os.File, error) { return nil, errNoTerminals }

func openLink(string) (io.ReadWriteCloser, error) { return nil, errNoTerminals }
