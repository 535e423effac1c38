# Compiles the nightly sweep, checks every program in the simulator, and compares the result with results/baseline.
# To track your own models, copy this file and point the `nightly` target of the Makefile at your spec.
name: nightly

on:
  schedule:
    - cron: "17 2 * * *"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  compare:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: actions/setup-python@v7
        with:
          python-version: "3.11"
      - run: make nightly
      - name: Show the comparison
        if: ${{ !cancelled() && hashFiles('results/nightly.md') != '' }}
        run: cat results/nightly.md >> "$GITHUB_STEP_SUMMARY"
      # Download several of these for `ethosu-dse history`.
      - uses: actions/upload-artifact@v7
        if: ${{ !cancelled() }}
        with:
          name: nightly-${{ github.run_number }}-${{ github.run_attempt }}
          path: |
            results/nightly.md
            results/nightly.xml
            results/nightly/*.csv
            results/nightly/run.json
            results/nightly/programs
