#!/usr/bin/env bash
# Builds the four release archives. Then runs the demo's mirror and verify commands, in a directory outside
# the checkout, with the unpacked Linux binary and with one installed from a fresh clone.
set -euo pipefail
cd "$(dirname "$0")/.."
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

make dist
(cd dist && sha256sum -c SHA256SUMS)
tar -xzf dist/vks-airlock_*_linux_"$(go env GOHOSTARCH)".tar.gz -C "$scratch"

git clone -q "file://$PWD" "$scratch/clone"
make -C "$scratch/clone" install PREFIX="$scratch/installed"

for program in "$scratch"/vks-airlock_*/vks-airlock "$scratch/installed/bin/vks-airlock"; do
  "$program" version
  go run ./internal/dev/demo "$program" >"$scratch/demo.log" || { cat "$scratch/demo.log"; exit 1; }
  echo "$program mirrors and verifies"
done
