
reread_units

# A first install is "configure" without an old version to dpkg, and 1 to rpm.
case "$1 ${2:-}" in
'configure ' | '1 ')
	echo "To set up a hub, run as its user: cortex init"
	;;
esac
