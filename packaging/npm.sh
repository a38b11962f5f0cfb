#!/bin/sh
# Packs the folder of a release as an npm package, which has no install script. Usage: npm.sh FILES PROCESSOR VERSION DIST
set -eu
files=$1 processor=$2 version=$3 dist=$4
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

case $processor in
  x86_64) cpu=x64 ;;
  aarch64) cpu=arm64 ;;
esac
cp -R "$files/palisade" "$files/runners" "$files/README.md" "$files"/LICENSE-* "$work"
cat > "$work/package.json" << END
{
  "name": "palisade-linux-$cpu",
  "version": "$version",
  "description": "A code reviewer whose agents run in WebAssembly and whose fixes are tested",
  "license": "MIT OR Apache-2.0",
  "os": ["linux"],
  "cpu": ["$cpu"],
  "bin": { "palisade": "palisade" }
}
END
npm pack --loglevel=error --pack-destination "$dist" "$work"
