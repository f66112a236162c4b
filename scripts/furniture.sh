#!/usr/bin/env bash
# Unpack Debian's or Ubuntu's sweethome3d-furniture (125 MB) into a folder, without root.
set -euo pipefail
target=$1
if ! command -v apt-get >/dev/null; then
    echo "No apt-get here. Set XIAO_HEI_FURNITURE_DIR to a folder of Sweet Home 3D's .sh3f libraries." >&2
    exit 2
fi
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
mkdir -p "$work/lists/partial" "$work/cache/archives/partial"
apt=(apt-get -qq -o "Dir::State::Lists=$work/lists" -o "Dir::Cache=$work/cache"
    -o "APT::Sandbox::User=$(id -un)")
"${apt[@]}" update
(cd "$work" && "${apt[@]}" download sweethome3d-furniture)
dpkg-deb --extract "$work"/*.deb "$work/files"
mkdir -p "$(dirname "$target")"
mv "$work/files/usr/share/sweethome3d/furniture" "$target"
