#!/usr/bin/env bash
# Prints five orders a second for base/pipeline.yaml, or as many as the argument
# says at once. Every tenth is 90 seconds late, and so corrects a closed window.
set -euo pipefail

users=(ana bo cy dee eli)
for ((n = 1; $# == 0 || n <= ${1:-0}; n++)); do
	printf '{"user":"%s","amount":%d.%02d,"ts":%d000}\n' "${users[RANDOM % ${#users[@]}]}" \
		$((1 + RANDOM % 99)) $((RANDOM % 100)) $((EPOCHSECONDS - (n % 10 ? 0 : 90)))
	(($#)) || sleep 0.2
done
