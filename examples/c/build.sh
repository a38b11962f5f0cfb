#!/bin/sh
# Builds the C reviewer into the file $1, with clang and the linker that comes with Rust.
set -eu
here=$(cd "$(dirname "$0")" && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
mkdir -p "$work/wit/deps"
cp "$here/world.wit" "$work/wit"
cp "$here/../../guest-sdk/wit/agent.wit" "$work/wit/deps"

tools="$(rustc --print target-libdir)/../bin"
clang --target=wasm32 -ffreestanding -O2 -Wall -Wextra -Werror -c "$here/agent.c" -o "$work/agent.o"
"$tools/wasm-component-ld" --wasm-ld-path "$tools/gcc-ld/wasm-ld" --component-type "$work/wit" --no-entry "$work/agent.o" -o "$1"
