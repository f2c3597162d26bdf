
# Only a removal, which is "remove" to dpkg and 0 to rpm, stops hubs: their ports must not stay open
# without the package. A hub that a user has installed elsewhere is not ours to stop.
case $1 in
remove | 0)
	for user in $(users); do
		case $(manager_of "$user" show --property=FragmentPath --value cortex.target) in
		/usr/lib/systemd/user/* | /lib/systemd/user/*) manager_of "$user" stop cortex.target 'cortex-*.socket' ;;
		esac
	done
	;;
esac
