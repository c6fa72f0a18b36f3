name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  check:
    runs-on: ubuntu-latest
    container: golang:1.26-bookworm
    strategy:
      fail-fast: false
      matrix:
        targets: ["test-short lint api test-alerts image", "test test-race", "test-25.03"]
    steps:
      - uses: actions/checkout@v4
      - run: git config --global --add safe.directory "$PWD" && apt-get -qq update
      - run: make ${{ matrix.targets }}
