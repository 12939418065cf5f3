#!/usr/bin/env bash
# Checks all of deploy/ and the workflows that can be checked without a container
# engine. Arguments go to `go test`. Needs Linux, root and micromamba.
set -euo pipefail
cd "$(dirname "$0")/.."

tools=${XDG_CACHE_HOME:-$HOME/.cache}/mullion/deploy-tools
export PATH=$tools/bin:$PATH CGO_ENABLED=0

if [[ ! -x $tools/bin/kube-apiserver ]]; then
	micromamba create -qy -p "$tools" --override-channels -c conda-forge \
		kubernetes-server=1.34 kubernetes-client=1.34 etcd prometheus docker-compose actionlint shellcheck
fi

# conda-forge has no promtool. Debian's package is only unpacked, since
# installing it may start a server.
if ! command -v promtool >/dev/null; then
	(
		apt-get update -qq
		cd "$(mktemp -d)"
		trap 'rm -rf "$PWD"' EXIT
		apt-get download -qq promtool 2>/dev/null || apt-get download -qq prometheus
		dpkg -x ./*.deb .
		install usr/bin/promtool "$tools/bin"
	)
fi

set -x
shellcheck deploy/*.sh
actionlint .github/workflows/*.yaml
docker-compose -f deploy/compose.yaml config --quiet
promtool check rules deploy/monitoring/alerts.yaml
promtool test rules deploy/monitoring/alerts_test.yaml
go test -tags deploy -count=1 -timeout 15m -v ./deploy "$@"
