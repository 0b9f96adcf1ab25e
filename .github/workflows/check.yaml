name: Check

on:
  push:
    branches: ["**"]
  pull_request:
  workflow_call:

permissions:
  contents: read

env:
  RUSTUP_TOOLCHAIN: "1.95"

jobs:
  code:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    steps:
    - uses: actions/checkout@v5
      with: {persist-credentials: false}
    - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal --component clippy,rustfmt
    - run: .ci/run

  deployment:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
    - uses: actions/checkout@v5
      with: {persist-credentials: false}
    - uses: mamba-org/setup-micromamba@v2
    - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal
    - run: .ci/long kubernetes workflows

  image:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    steps:
    - uses: actions/checkout@v5
      with: {persist-credentials: false}
    - run: docker build --file deploy/Dockerfile --tag ration .
    - name: Run it as Envoy Gateway does
      run: |
        docker run --detach --name ration --user 65534:65534 --read-only --cap-drop ALL \
          --entrypoint /bin/ratelimit --publish 127.0.0.1:8080:8080 ration
        curl --fail --retry 20 --retry-delay 1 --retry-all-errors http://127.0.0.1:8080/healthcheck
        docker exec ration ration --version
