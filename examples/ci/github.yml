# For .github/workflows/performance.yml. Replace OWNER and REF by the repository and the commit of
# perfscribe that you use, and set the source of the repository's Pages to GitHub Actions.
name: Performance

on:
  schedule:
    - cron: "0 2 * * *"
  workflow_dispatch:
  pull_request:

# A push to a pull request cancels the job of the one before, which could comment last.
concurrency:
  group: performance-${{ github.event.pull_request.number || github.run_id }}
  cancel-in-progress: true

jobs:
  measure:
    strategy:
      fail-fast: false
      matrix:
        # The labels of your runners. Each GPU or CPU model is a machine of its own.
        runner: [ubuntu-24.04, ubuntu-24.04-arm]
    runs-on: ${{ matrix.runner }}
    permissions:
      contents: write
      issues: write
      pull-requests: write
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.13"
      - run: pip install pytest
      - uses: OWNER/perfscribe@REF
        with:
          run: pytest --perfscribe=perf-results
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v6
        with:
          name: perf-results-${{ matrix.runner }}
          path: perf-results
          if-no-files-found: ignore

  pages:
    needs: measure
    # The night on which a regression fails a job is the one on which people look.
    if: >-
      !cancelled() && (github.event_name == 'schedule' ||
      github.ref == format('refs/heads/{0}', github.event.repository.default_branch))
    runs-on: ubuntu-24.04
    permissions:
      contents: read
      pages: write
      id-token: write
    environment:
      name: github-pages
      url: ${{ steps.pages.outputs.page_url }}
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: OWNER/perfscribe@REF
        with:
          results: ""
          issues: false
          site: site
      - uses: actions/upload-pages-artifact@v5
        with:
          path: site
      - id: pages
        uses: actions/deploy-pages@v5
