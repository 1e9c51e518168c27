#!/bin/sh
set -e
# The data in /var/lib/tellwatt stays, even on a purge: it is the record of parts already made.
if [ "$1" = remove ] && [ -d /run/systemd/system ]; then
	systemctl disable --now tellwatt.service
fi
