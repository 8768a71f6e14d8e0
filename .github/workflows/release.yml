name: Release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  build:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
      - uses: mamba-org/setup-micromamba@v2
      - name: Build the source archive
        run: pipx run build --sdist
      - name: Build the wheels
        run: scripts/wheel 3.10 3.11 3.12
      - name: Try the wheels
        run: tests/packaging/portable dist
      - uses: actions/upload-artifact@v4
        with:
          name: dist
          path: dist
