name: Release

on:
  push:
    tags: ["v*"]

permissions: {}

jobs:
  build:
    # The binary needs this system's glibc, or a later one.
    runs-on: ubuntu-22.04
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - run: make dist
        env:
          # The pipelines that `palisade init` writes install this archive.
          PALISADE_ARCHIVE: ${{ github.server_url }}/${{ github.repository }}/releases/download/${{ github.ref_name }}/palisade-x86_64-linux.tar.gz
      - uses: actions/upload-artifact@v5
        with:
          name: archive
          path: target/dist/*.tar.gz*

  publish:
    needs: build
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v5
        with:
          name: archive
      - run: gh release create "$GITHUB_REF_NAME" --repo "$GITHUB_REPOSITORY" --generate-notes ./*.tar.gz*
        env:
          GH_TOKEN: ${{ github.token }}
