#!/bin/sh
set -e
getent passwd tellwatt >/dev/null ||
	useradd --system --user-group --home-dir /var/lib/tellwatt --shell /usr/sbin/nologin tellwatt
# The service is the user's to enable; an upgrade restarts it only if it runs.
if [ -d /run/systemd/system ]; then
	systemctl daemon-reload
	systemctl try-restart tellwatt.service
fi
