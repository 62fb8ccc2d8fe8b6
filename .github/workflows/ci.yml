name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  check:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      # Ubuntu 24.04's AppArmor stops bubblewrap from making user namespaces. The runner is discarded after the job.
      - name: Allow user namespaces
        run: sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0
      # The Docker tests need a base image, and only root can make it.
      - name: Make the test image
        run: |
          sudo apt-get update -qq
          sudo apt-get install -qq -y debootstrap debian-archive-keyring
          sudo sh scripts/make-test-image.sh
      - run: .ci/run
