name: Release

on:
  push:
    tags: ["v*"]

permissions: {}

jobs:
  build:
    runs-on: ubuntu-24.04
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd # v6.0.2
        with:
          persist-credentials: false
      - name: Check that the tag names this version
        run: grep --fixed-strings --line-regexp "version = \"${GITHUB_REF_NAME#v}\"" Cargo.toml
      - run: |
          sudo apt-get update
          sudo apt-get install --yes bubblewrap debian-archive-keyring gcc-aarch64-linux-gnu mmdebstrap qemu-user umoci
          sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      - run: make dist
        env:
          # The pipelines that `palisade init` writes install this archive.
          PALISADE_ARCHIVE: ${{ github.server_url }}/${{ github.repository }}/releases/download/${{ github.ref_name }}/palisade-x86_64-linux.tar.gz
      - run: make installs
      - uses: actions/upload-artifact@043fb46d1a93c77aae656e7c1c64a875d1fc6a0a # v7.0.1
        with:
          name: archive
          path: target/dist/

  macos:
    runs-on: macos-15
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd # v6.0.2
        with:
          persist-credentials: false
      - name: Verify the example's fix under Seatbelt
        shell: bash
        run: |
          make demo ARGS='--policy strict' | tee demo.txt
          grep 'fix verified' demo.txt
      - name: Try to leave a worker
        run: cargo test --locked --test escape
      - name: See that native tests are refused
        run: |
          status=0
          target/debug/palisade review --native --base HEAD 2> refusal.txt || status=$?
          test "$status" = 2
          grep 'nothing would confine them' refusal.txt

  publish:
    needs: [build, macos]
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          name: archive
      - run: gh release create "$GITHUB_REF_NAME" --repo "$GITHUB_REPOSITORY" --generate-notes ./palisade-*
        env:
          GH_TOKEN: ${{ github.token }}
