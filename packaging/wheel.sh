#!/bin/sh
# Packs the folder of a release as a wheel. Usage: wheel.sh FILES PROCESSOR VERSION DIST
set -eu
files=$1 processor=$2 version=$3 dist=$4
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# A wheel spells 1.0.0-rc.1 as 1.0.0rc1.
version=$(echo "$version" | sed -E 's/-([a-z]+)\.?/\1/')
# Installers put `scripts` on PATH, and `data` at the top of the environment.
data=$work/palisade-$version.data
about=$work/palisade-$version.dist-info
mkdir -p "$data/scripts" "$data/data/share/palisade" "$about/licenses"
cp "$files/palisade" "$data/scripts"
cp -R "$files/runners" "$data/data/share/palisade"
cp "$files"/LICENSE-* "$about/licenses"
cat > "$about/METADATA" << END
Metadata-Version: 2.4
Name: palisade
Version: $version
Summary: A code reviewer whose agents run in WebAssembly and whose fixes are tested
License-Expression: MIT OR Apache-2.0
END
# A static binary runs with any C library.
cat > "$about/WHEEL" << END
Wheel-Version: 1.0
Root-Is-Purelib: false
Tag: py3-none-manylinux_2_17_$processor
Tag: py3-none-musllinux_1_1_$processor
END
wheel pack "$work" --dest-dir "$dist"
