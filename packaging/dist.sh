#!/bin/sh
# Builds a static binary with precompiled runners for each processor that is named, x86_64 or aarch64,
# and packs it as an archive, a wheel, an npm package and an OCI image in target/dist.
set -eu
cd "$(dirname "$0")/.."
dist=$PWD/target/dist
work=$PWD/target/packaging
version=$(sed -n 's/^version = "\(.*\)"/\1/p' Cargo.toml)

programs="mmdebstrap npm python3 umoci"
for processor; do
  case $processor in
    x86_64 | aarch64) programs="$programs $processor-linux-gnu-gcc" ;;
    *) echo "There is no release for $processor. Name x86_64, aarch64 or both." >&2 && exit 2 ;;
  esac
done
for program in $programs; do
  command -v "$program" > /dev/null || { echo "This needs $program; see Releases in CONTRIBUTING.md." >&2 && exit 2; }
done

# The flag is for the last crate alone, so that all the others are built once, for the build script too.
build() {
  cargo rustc --locked --release --manifest-path runtime/cli/Cargo.toml --features cross --bin palisade "$@" \
    -- -C target-feature=+crt-static -C strip=symbols
}

rm -rf "$dist" "$work"
mkdir -p "$dist" "$work"
python3 -m venv "$work/venv"
"$work/venv/bin/pip" install --quiet --requirement packaging/requirements.txt

# A first binary builds the runners, which the real ones are then built with.
build
for runner in python javascript; do
  target/release/palisade runner install "$runner" --export "$work/runners"
done

for processor; do
  name=palisade-$processor-linux
  files=$work/$name
  mkdir "$files"
  cp -R "$work/runners" LICENSE-* README.md CONTRIBUTING.md docs "$files"
  export PALISADE_RUNNERS="$files/runners"
  if [ "$processor" = "$(uname -m)" ]; then
    build
    cp target/release/palisade "$files"
  else
    target=$processor-unknown-linux-gnu
    test -d "$(rustc --print target-libdir --target "$target")" || rustup target add "$target"
    # Code that can be moved needs a larger table of addresses than Debian's static glibc for arm64 can reach.
    build --target "$target" --config "target.$target.linker='$processor-linux-gnu-gcc'" \
      --config "target.$target.rustflags=['-Crelocation-model=static']"
    cp "target/$target/release/palisade" "$files"
  fi
  tar --owner=0 --group=0 -C "$work" -czf "$dist/$name.tar.gz" "$name"
  PATH="$work/venv/bin:$PATH" packaging/wheel.sh "$files" "$processor" "$version" "$dist"
  packaging/npm.sh "$files" "$processor" "$version" "$dist"
  packaging/image.sh "$files" "$processor" "$version" "$dist"
done

cd "$dist"
for file in *; do
  sha256sum "$file" > "$file.sha256"
done
