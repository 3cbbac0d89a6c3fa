# A tag such as v0.2.0 becomes a release with the wheels that action.yml installs.
name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  wheel:
    strategy:
      matrix:
        include:
          - { runner: ubuntu-24.04, architecture: x86_64 }
          - { runner: ubuntu-24.04-arm, architecture: aarch64 }
    runs-on: ${{ matrix.runner }}
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - name: Build the manylinux wheel
        run: |
          RUSTUP_TOOLCHAIN=$(sed -n 's/^rust-version = "\(.*\)"/\1/p' Cargo.toml)
          export RUSTUP_TOOLCHAIN
          rustup toolchain install --no-self-update --profile minimal "$RUSTUP_TOOLCHAIN"
          scripts/wheel
      - name: Try it outside the checkout
        working-directory: ${{ runner.temp }}
        run: |
          python3 -m venv env
          env/bin/pip install "$GITHUB_WORKSPACE"/dist/*.whl
          test "$(env/bin/perfscribe --version)" = "perfscribe ${GITHUB_REF_NAME#v}"
          env/bin/perfscribe run -- true
      - uses: actions/upload-artifact@v6
        with:
          name: wheel-${{ matrix.architecture }}
          path: dist

  release:
    needs: wheel
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: actions/download-artifact@v7
        with:
          path: dist
          merge-multiple: true
      - name: Publish
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          scripts/fingerprint > dist/fingerprint.txt
          gh release create "$GITHUB_REF_NAME" --verify-tag --notes "CHANGELOG.md says what is new." dist/*
