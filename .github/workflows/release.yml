name: release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  build:
    strategy:
      matrix:
        include:
          - {runner: ubuntu-22.04, target: x86_64-unknown-linux-musl, os: linux, arch: amd64}
          - {runner: ubuntu-22.04-arm, target: aarch64-unknown-linux-musl, os: linux, arch: arm64}
          - {runner: macos-latest, target: x86_64-apple-darwin, os: darwin, arch: amd64}
          - {runner: macos-latest, target: aarch64-apple-darwin, os: darwin, arch: arm64}
          - {runner: windows-latest, target: x86_64-pc-windows-msvc, os: windows, arch: amd64, suffix: .exe}
          - {runner: windows-11-arm, target: aarch64-pc-windows-msvc, os: windows, arch: arm64, suffix: .exe}
    runs-on: ${{ matrix.runner }}
    env:
      BINARY: target/${{ matrix.target }}/release/kubectl-owners${{ matrix.suffix }}
    steps:
      - run: git config --global core.autocrlf false
      - uses: actions/checkout@v4
      - if: matrix.os == 'linux'
        run: python3 -m pip install --user cargo-zigbuild==0.24.1 ziglang==0.17.1
      - name: Install what the profile-guided build needs
        if: matrix.target == 'x86_64-unknown-linux-musl'
        run: |
          sudo apt-get update -q
          sudo apt-get install -y -q jq time
          rustup component add llvm-tools
          echo "$CONDA/condabin" >>"$GITHUB_PATH"
      - run: |
          rustup update stable --no-self-update
          rustup target add ${{ matrix.target }}
          scripts/release build ${{ matrix.target }}
      - name: Check the version, and run the main job
        if: matrix.target != 'x86_64-apple-darwin'
        run: |
          [[ "$("$BINARY" --version)" == "kubectl-owners ${GITHUB_REF_NAME#v}" ]]
          "$BINARY" -i sample/web.yaml | grep kubectl-set
      - name: Check that it needs no library
        if: matrix.os == 'linux'
        run: |
          readelf --dynamic --program-headers "$BINARY" >headers
          if grep -E 'NEEDED|INTERP' headers; then exit 1; fi
      - run: scripts/release archive "$BINARY" ${{ matrix.os }} ${{ matrix.arch }}
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.os }}-${{ matrix.arch }}
          path: dist/*.tar.gz

  publish:
    needs: build
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v4
      - uses: actions/download-artifact@v4
        with: {path: dist, merge-multiple: true}
      - run: scripts/release manifest "$GITHUB_SERVER_URL/$GITHUB_REPOSITORY/releases/download/$GITHUB_REF_NAME"
      - run: gh release create "$GITHUB_REF_NAME" --draft --generate-notes dist/*
        env:
          GH_TOKEN: ${{ github.token }}
