# A tag such as v0.1.0 builds the wheels and the tarballs, tries them, and attaches them to a draft release.
# Started by hand, it only builds and tries them.
name: Release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  build:
    strategy:
      fail-fast: false # One run then shows every failure.
      matrix: &matrix
        runner: [ubuntu-24.04, ubuntu-24.04-arm]
        python: ["3.10", "3.11", "3.12", "3.13", "3.14"]
        include:
          - { python: "3.11", also: tarball } # The command is the same in every wheel.
    runs-on: ${{ matrix.runner }}
    container: python:${{ matrix.python }}-bookworm # Debian 12 sets the oldest glibc that they run on.
    steps:
      - uses: actions/checkout@v6
      - run: make ${{ matrix.also || 'wheel' }}
      - uses: actions/upload-artifact@v6
        with:
          name: ${{ matrix.runner }}-${{ matrix.python }}
          path: dist
          if-no-files-found: error

  try:
    needs: build
    strategy:
      fail-fast: false
      matrix: *matrix
    runs-on: ${{ matrix.runner }}
    container: python:${{ matrix.python }}-slim-bookworm # It lacks the packages that the build installed.
    steps:
      - uses: actions/checkout@v6
      - uses: actions/download-artifact@v7
        with:
          name: ${{ matrix.runner }}-${{ matrix.python }}
          path: dist
      - run: apt-get update && apt-get install --yes --no-install-recommends g++
      - run: scripts/try_release.sh dist/*

  release:
    if: github.event_name == 'push'
    needs: try
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v7
        with:
          path: dist
          merge-multiple: true
      - name: Check that the tag is the version in CMakeLists.txt
        run: ls dist/wootz-"${GITHUB_REF_NAME#v}"-*.tar.gz
      - run: gh release create "$GITHUB_REF_NAME" dist/* --draft --verify-tag --notes "See CHANGELOG.md."
        env:
          GH_REPO: ${{ github.repository }}
          GH_TOKEN: ${{ github.token }}
