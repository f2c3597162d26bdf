# Runs as root in the booted Debian, and hands over to alice. She can log in to the others over SSH:
# bob, who has a hub of his own, and carol, whose account is a device.
set -e
if ! id alice >/dev/null 2>&1; then
	for user in alice bob carol; do
		useradd --create-home --shell /bin/bash --password '*' $user
		runuser -u $user -- mkdir -m 700 /home/$user/.ssh
	done
	echo 'alice ALL=(ALL) NOPASSWD: ALL' >/etc/sudoers.d/alice
	echo "127.0.0.1 localhost $(uname -n)" >/etc/hosts
	runuser -u alice -- ssh-keygen -q -t ed25519 -N '' -f /home/alice/.ssh/id_ed25519
	echo "localhost $(cat /etc/ssh/ssh_host_ed25519_key.pub)" >/etc/ssh/ssh_known_hosts
	for user in bob carol; do
		install -o $user -m 600 /home/alice/.ssh/id_ed25519.pub /home/$user/.ssh/authorized_keys
	done
fi
exec runuser --login alice --command "PACKAGE_BOOT=$1 /srv/kit/test -test.run='^TestPackages\$' -test.v"
