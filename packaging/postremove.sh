
case $1 in
remove | 0) reread_units ;;
esac
