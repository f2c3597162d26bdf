# Usage: release.sh CHECKOUT ROOT KIT
# Installs the tag v1.0.0 in ROOT/opt/cortex, and puts its deb in KIT, with the packages of the commit after it.
set -euo pipefail
checkout=$1 root=$2 kit=$3 arch=$(go env GOHOSTARCH) clone=$(mktemp -d)
trap 'rm -rf "$clone"' EXIT

git clone --quiet --no-tags "$checkout" "$clone"
cd "$checkout"
git ls-files -z --modified --others --exclude-standard | tar --null --ignore-failed-read -cT - | tar -xC "$clone"
git ls-files -z --deleted | (cd "$clone" && xargs -0 rm -f)

cd "$clone"
git config user.name 'Test Packager'
git config user.email packager@example.org
git add --all
git commit --quiet --allow-empty --message 'What is not yet committed'
git tag v1.0.0
# Another CPU's hub would take minutes to compile.
export ARCHES=$arch
make install packages PREFIX=/opt/cortex DESTDIR="$root" PLATFORMS="linux-$arch" FORMATS=deb NFPM="$checkout/.tools/bin/nfpm"
install -D "dist/cortex_1.0.0-1_$arch.deb" "$kit/cortex_1.0.0.deb"

git commit --quiet --allow-empty --message 'A later commit'
make packages NFPM="$checkout/.tools/bin/nfpm"
mv dist/cortex_1.0.0+1.g*.deb "$kit/cortex_1.0.0+1.deb"
mv dist/cortex-1.0.0+1.g*.rpm "$kit/cortex_1.0.0+1.rpm"
