#!/bin/sh
# Packs the folder of a release as an OCI image, with no daemon. Usage: image.sh FILES PROCESSOR VERSION DIST
#
# Beside Palisade it has git, which tasks and the service run, a shell for CI jobs, and certificates.
set -eu
files=$1 processor=$2 version=$3 dist=$4
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

case $processor in
  x86_64) architecture=amd64 ;;
  aarch64) architecture=arm64 ;;
esac

# Debian's packages are only unpacked. None of their scripts runs, so this needs neither root nor an emulator.
system=$work/system
mmdebstrap --quiet --mode=chrootless --skip=check/chrootless --variant=extract --architectures="$architecture" \
  --include=base-files,bash,ca-certificates,coreutils,dash,git,grep,sed bookworm "$system"
rm -rf "$system"/dev/* "$system/etc/apt" "$system/etc/hostname" "$system/etc/resolv.conf" "$system/var/cache" \
  "$system/var/lib/apt" "$system/usr/share/locale" "$system/usr/share/man"
mkdir -p "$system/etc/ssl/certs" "$system/work"
cat "$system"/usr/share/ca-certificates/mozilla/*.crt > "$system/etc/ssl/certs/ca-certificates.crt"
echo 'root:x:0:0::/root:/bin/sh' > "$system/etc/passwd"
echo 'root:x:0:' > "$system/etc/group"
chmod 1777 "$system/tmp"

own=$work/own/usr/local
mkdir -p "$own/bin" "$own/share/palisade"
cp "$files/palisade" "$own/bin"
cp -R "$files/runners" "$files"/LICENSE-* "$own/share/palisade"

image=$work/image:$version
umoci init --layout "$work/image"
umoci new --image "$image"
for layer in system own; do
  tar --owner=0 --group=0 -C "$work/$layer" -cf "$work/layer.tar" .
  umoci raw add-layer --image "$image" "$work/layer.tar"
done
# Any user can write to this home, so a container may run as the owner of the checkout.
umoci config --image "$image" --os linux --architecture "$architecture" --config.entrypoint palisade \
  --config.workingdir /work --config.env HOME=/tmp --config.env PATH=/usr/local/bin:/usr/bin:/bin
umoci gc --layout "$work/image"
tar --owner=0 --group=0 -C "$work/image" -cf "$dist/palisade-$processor-linux.oci.tar" .
