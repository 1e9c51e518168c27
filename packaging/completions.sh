#!/bin/sh
# Writes the shell completions that the archives and the .deb carry.
set -eu
mkdir -p completions
for shell in bash zsh fish; do
	CGO_ENABLED=0 go run -trimpath ./cmd/tellwatt completion "$shell" >"completions/tellwatt.$shell"
done
