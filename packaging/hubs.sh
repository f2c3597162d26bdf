#!/bin/sh
# Hubs belong to users. These scripts speak only to their service managers, and open no file of theirs.
set -e

# The users whose service manager runs now; none in a chroot or an image build.
users() {
	[ -d /run/systemd/system ] && [ -z "${DPKG_ROOT:-}" ] || return 0
	systemctl list-units --plain --no-legend --state=running 'user@*.service' | sed -n 's/^user@\([0-9]*\)\..*/\1/p'
}

# A user's manager that does not answer must not fail the package.
manager_of() {
	uid=$1
	shift
	timeout 30 systemctl --user --machine="$uid@" "$@" || echo "cortex: systemctl --user $* failed for uid $uid" >&2
}

# This restarts nothing. A daemon sees that its binary is new, and exits once it is quiet.
reread_units() {
	for user in $(users); do
		manager_of "$user" daemon-reload
	done
}
