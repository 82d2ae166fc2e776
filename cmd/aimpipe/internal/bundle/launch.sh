#!/bin/sh
# A manifest cannot pick a CPU, and a host may unpack the bundle without execute bits.
set -eu
PATH=${PATH:+$PATH:}/usr/bin:/bin

machine=$(uname -sm)
case $machine in
"Darwin "*) binary=$0-darwin ;;
"Linux x86_64") binary=$0-linux-amd64 ;;
"Linux aarch64" | "Linux arm64") binary=$0-linux-arm64 ;;
"Linux armv"[678]*) binary=$0-linux-arm ;;
*) binary= ;;
esac
if [ ! -f "$binary" ]; then
	echo "aimpipe: this bundle has no program for $machine; build one with go install ./cmd/aimpipe" >&2
	exit 1
fi
[ -x "$binary" ] || chmod u+x "$binary"
exec "$binary" "$@"
