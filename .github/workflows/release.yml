name: Build, test and publish

on:
  push:
    branches: [main]
    tags: ["v*"]
  pull_request:

permissions:
  contents: read

jobs:
  check:
    runs-on: ubuntu-22.04
    steps:
      - uses: actions/checkout@v4
      - uses: dtolnay/rust-toolchain@1.95.0
        with:
          components: clippy, rustfmt
      - uses: actions/setup-node@v4
        with:
          node-version: 22
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      - run: bash .ci/run

  # Each binary is built and then loaded on its own kind of machine. The glibc ones are built on the
  # oldest runner, because they need at least the glibc that they were linked against.
  build:
    strategy:
      fail-fast: false
      matrix:
        include:
          - { target: x86_64-unknown-linux-gnu, runner: ubuntu-22.04 }
          - { target: aarch64-unknown-linux-gnu, runner: ubuntu-22.04-arm }
          - { target: x86_64-unknown-linux-musl, runner: ubuntu-22.04, alpine: true }
          - { target: aarch64-unknown-linux-musl, runner: ubuntu-22.04-arm, alpine: true }
          - { target: x86_64-apple-darwin, runner: macos-15-intel }
          - { target: aarch64-apple-darwin, runner: macos-15 }
          - { target: x86_64-pc-windows-msvc, runner: windows-2022 }
    runs-on: ${{ matrix.runner }}
    env:
      BUILD_AND_TEST: >-
        node scripts/build.js --target ${{ matrix.target }} &&
        node --test tests/addon/platform.test.js tests/addon/pause.test.js
    steps:
      - uses: actions/checkout@v4
      - if: ${{ !matrix.alpine }}
        uses: dtolnay/rust-toolchain@1.95.0
      - if: ${{ !matrix.alpine }}
        uses: actions/setup-node@v4
        with:
          node-version: 22
      - if: ${{ !matrix.alpine }}
        shell: bash
        run: sh -c "$BUILD_AND_TEST"
      - if: ${{ matrix.alpine }}
        run: >-
          docker run --rm --volume "$PWD:/work" --workdir /work rust:1.95-alpine
          sh -c "apk add bash build-base git nodejs && $BUILD_AND_TEST"
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.target }}
          path: "*.node"
          if-no-files-found: error

  publish:
    if: startsWith(github.ref, 'refs/tags/v')
    needs: [check, build]
    runs-on: ubuntu-22.04
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-node@v4
        with:
          node-version: 22
      - uses: actions/download-artifact@v4
        with:
          path: binaries
          merge-multiple: true
      - name: The tag is the package's version
        run: test "$GITHUB_REF_NAME" = "v$(node -p 'require("./package.json").version')"
      - env:
          NPM_TOKEN: ${{ secrets.NPM_TOKEN }}
        run: |
          registry=$(npm config get registry)
          npm config set "${registry#https:}:_authToken" "$NPM_TOKEN"
          node scripts/publish.js binaries
