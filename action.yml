name: perfscribe
description: Keep performance results on a git branch, find regressions, and judge pull requests.
branding:
  icon: activity
  color: blue

inputs:
  run:
    description: A bash script that runs and records the tests, with perfscribe and its pytest plugin installed.
  results:
    description: The results, one path a line. If empty, nothing is added or judged.
    default: perf-results
  machine:
    description: The machine's name in the history, instead of its GPU model.
  environment:
    description: A setup that is kept apart from others on the same machine, such as a compiler.
  options:
    description: --config, --limit, --only and --ignore, for every verdict.
  fail-on:
    description: Also fail a pull request on "missing" or "inconclusive" tests.
  ab:
    description: Judge a pull request by `perfscribe ab` with these arguments. With "off", always by the history.
  site:
    description: The folder for the trend pages, which are written on the main branch.
  branch:
    description: The branch whose runs are kept, instead of the repository's default branch.
  history-branch:
    description: The branch that holds the history.
    default: perf-history
  issues:
    description: Whether to keep an issue for each regression.
    default: "true"
  name:
    description: What tells this job from the others, instead of its id and its matrix values.
  matrix:
    description: The job's matrix values, as JSON.
    default: ${{ toJSON(matrix) }}
  token:
    description: A token that may write contents, issues and pull requests.
    default: ${{ github.token }}

runs:
  using: composite
  steps:
    - name: Name the build
      id: build
      shell: bash
      # A tag or a branch can move, so the key is made from the sources and from the C library.
      run: |
        hash=$({
          uname -m
          getconf GNU_LIBC_VERSION || true
          "$GITHUB_ACTION_PATH/scripts/fingerprint"
        } | sha256sum)
        echo "key=perfscribe-${hash:0:32}" >> "$GITHUB_OUTPUT"
        echo "folder=$RUNNER_TEMP/perfscribe-${hash:0:32}" >> "$GITHUB_OUTPUT"

    - name: Restore perfscribe
      id: cache
      uses: actions/cache/restore@v5
      with:
        key: ${{ steps.build.outputs.key }}
        path: ${{ steps.build.outputs.folder }}

    - name: Install perfscribe from a released wheel, or build it
      if: steps.cache.outputs.cache-hit != 'true'
      shell: bash
      env:
        PERFSCRIBE_FOLDER: ${{ steps.build.outputs.folder }}
        PERFSCRIBE_REPOSITORY: ${{ github.action_repository }}
        GH_TOKEN: ${{ inputs.token }}
      run: |
        "$GITHUB_ACTION_PATH/scripts/install" "$PERFSCRIBE_FOLDER" "$PERFSCRIBE_REPOSITORY"

    # Saved here and not at the job's end, where a regression would keep it from being saved.
    - name: Save perfscribe
      if: steps.cache.outputs.cache-hit != 'true'
      uses: actions/cache/save@v5
      with:
        key: ${{ steps.build.outputs.key }}
        path: ${{ steps.build.outputs.folder }}

    # Inputs reach the shell as variables alone, so that none can become a command.
    - name: Run and judge the tests
      shell: bash
      env:
        PERFSCRIBE_FOLDER: ${{ steps.build.outputs.folder }}
        INPUT_RUN: ${{ inputs.run }}
        INPUT_RESULTS: ${{ inputs.results }}
        INPUT_MACHINE: ${{ inputs.machine }}
        INPUT_ENVIRONMENT: ${{ inputs.environment }}
        INPUT_MATRIX: ${{ inputs.matrix }}
        INPUT_OPTIONS: ${{ inputs.options }}
        INPUT_FAIL_ON: ${{ inputs.fail-on }}
        INPUT_AB: ${{ inputs.ab }}
        INPUT_SITE: ${{ inputs.site }}
        INPUT_BRANCH: ${{ inputs.branch }}
        INPUT_HISTORY_BRANCH: ${{ inputs.history-branch }}
        INPUT_ISSUES: ${{ inputs.issues }}
        INPUT_NAME: ${{ inputs.name }}
        PERFSCRIBE_TOKEN: ${{ inputs.token }}
      run: |
        export PATH="$PERFSCRIBE_FOLDER/bin:$PATH" PYTHONPATH="$PERFSCRIBE_FOLDER${PYTHONPATH:+:$PYTHONPATH}"
        echo "$PERFSCRIBE_FOLDER/bin" >> "$GITHUB_PATH"
        echo "PYTHONPATH=$PYTHONPATH" >> "$GITHUB_ENV"
        python3 -m perfscribe.ci --run="$INPUT_RUN" --results="$INPUT_RESULTS" \
          --machine="$INPUT_MACHINE" --options="$INPUT_OPTIONS" --fail-on="$INPUT_FAIL_ON" \
          --ab="$INPUT_AB" --site="$INPUT_SITE" --branch="$INPUT_BRANCH" \
          --history-branch="$INPUT_HISTORY_BRANCH" --issues="$INPUT_ISSUES" --name="$INPUT_NAME" \
          --environment="$INPUT_ENVIRONMENT" --matrix="$INPUT_MATRIX"
