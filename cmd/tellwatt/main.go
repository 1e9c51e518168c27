// Command tellwatt tells you when a machine is not doing the job you gave it.
package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"github.com/tellwatt/tellwatt/internal/cli"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	// The first signal requests a graceful shutdown; a second one terminates the process.
	context.AfterFunc(ctx, stop)
	os.Exit(cli.Run(ctx, os.Args[1:], os.Stdin, os.Stdout, os.Stderr))
}
