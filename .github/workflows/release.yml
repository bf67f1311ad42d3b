# A tag builds, tests and publishes. A run by hand stops before publishing. See docs/releasing.md.
name: Release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  check:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v6
      - name: The tag is the package's version
        if: github.ref_type == 'tag'
        run: test "$GITHUB_REF_NAME" = "v$(jq -r .version package.json)"
      - uses: ./.github/actions/all-checks

  build:
    strategy:
      fail-fast: false
      matrix:
        platform:
          [linux-x64-gnu, linux-x64-musl, linux-arm64-gnu, linux-arm64-musl, darwin-x64, darwin-arm64, win32-x64-gnu]
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-node@v6
        with:
          node-version: 22
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      - run: npm run dist -- ${{ matrix.platform }}
      - uses: actions/upload-artifact@v6
        with:
          name: ${{ matrix.platform }}
          path: npm/${{ matrix.platform }}/*.node
          if-no-files-found: error
          overwrite: true

  # Each binary that is to be published runs on its own kind of machine.
  test:
    needs: build
    strategy:
      fail-fast: false
      matrix:
        include:
          - { platform: linux-x64-gnu, runner: ubuntu-24.04 }
          - { platform: linux-x64-musl, runner: ubuntu-24.04 }
          - { platform: linux-arm64-gnu, runner: ubuntu-24.04-arm }
          - { platform: linux-arm64-musl, runner: ubuntu-24.04-arm }
          - { platform: darwin-x64, runner: macos-15-intel }
          - { platform: darwin-arm64, runner: macos-15 }
          - { platform: win32-x64-gnu, runner: windows-2025 }
    runs-on: ${{ matrix.runner }}
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-node@v6
        with:
          node-version: 22
      - uses: actions/download-artifact@v7
        with:
          name: ${{ matrix.platform }}
      - if: ${{ !endsWith(matrix.platform, 'musl') }}
        shell: bash
        run: node --test tests/portable/*.test.js
      - if: ${{ endsWith(matrix.platform, 'musl') }}
        run: >-
          docker run --rm --volume "$PWD:/checkout" --workdir /checkout node:22-alpine
          sh -c "apk add bash git && node --test tests/portable/*.test.js"

  publish:
    if: github.event_name == 'push'
    needs: [check, test]
    runs-on: ubuntu-24.04
    permissions:
      contents: read
      # npm's trusted publishing takes this token in place of a secret.
      id-token: write
    steps:
      - uses: actions/checkout@v6
      # Trusted publishing needs npm 11.5.1, which Node 24 has and Node 22 has not.
      - uses: actions/setup-node@v6
        with:
          node-version: 24
          package-manager-cache: false
      # Each artifact is named after its platform, and lands in the folder of that name.
      - uses: actions/download-artifact@v7
        with:
          path: npm
      - run: node scripts/publish.js
