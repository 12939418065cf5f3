#!/usr/bin/env bash
# Usage: release.sh DIRECTORY OS/ARCH...
# Writes an archive for each platform, and their checksums. The version is the
# commit's tag, which is also what Go stamps into the binary.
set -euo pipefail

mkdir -p "$1"
out=$(cd "$1" && pwd)
shift
cd "$(dirname "$0")/.."
version=$(git describe --tags --always --dirty)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# The licences of the modules that are linked in must travel with the binary.
copy_licences() {
	go list -deps -f '{{with .Module}}{{if not .Main}}{{.Path}} {{.Dir}}{{end}}{{end}}' ./cmd/processor | sort -u |
		while read -r module source; do
			mkdir -p "$1/$module"
			find "$source" -maxdepth 1 -type f \( -iname 'licen[cs]e*' -o -iname 'copying*' -o -iname 'notice*' \) \
				-exec install -m 644 {} "$1/$module" \;
		done
}

archives=()
for platform; do
	export CGO_ENABLED=0 GOOS=${platform%/*} GOARCH=${platform#*/}
	name=mullion-$version-$GOOS-$GOARCH
	go build -trimpath -buildvcs=true -o "$work/$name/processor" ./cmd/processor
	git archive HEAD README.md LICENSE docs examples deploy ':!deploy/*.go' | tar -xf - -C "$work/$name"
	copy_licences "$work/$name/third-party"
	tar -czf "$out/$name.tar.gz" -C "$work" "$name"
	archives+=("$name.tar.gz")
done

cd "$out"
shasum -a 256 "${archives[@]}" | tee "mullion-$version.sha256"
