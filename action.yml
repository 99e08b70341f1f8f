name: digline-rs
description: Run a suite, compare it with its baseline, and tell the pull request.
branding:
  icon: check-circle
  color: green

inputs:
  suite:
    description: The suite, as `--suite` takes it.
    required: true
  root:
    description: The folder that holds .digline/.
    default: .
  tenant:
    description: Refuse a suite of another tenant.
    default: ""
  env:
    description: Refuse a suite of another environment.
    default: ""
  run:
    description: With `false`, gate the latest stored run and call nothing.
    default: "true"
  changed:
    description: >-
      Pay only for the cases whose results on the base branch, or in the baseline, no longer hold.
      A scheduled or manual job asks every case. Those jobs, and a push's, cache the run's scores.
    default: "false"
  fail-fast:
    description: Stop asking once the gate is red. Needs a baseline from `digline run --for-baseline`.
    default: "false"
  comment:
    description: Keep one pull-request comment per tenant and suite up to date.
    default: "true"
  comment-on-success:
    description: Start a comment for a green result too. One that exists is always updated.
    default: "false"
  extras:
    description: The extras to install, separated by commas.
    default: anthropic,bedrock,openai
  github-token:
    description: "For the comment and the base branch: `pull-requests: write`, `contents: read`."
    default: ${{ github.token }}

outputs:
  exit-code:
    description: 0, 1, 2, 64 or 70. Empty if digline gave none of them.
    value: ${{ steps.gate.outputs.exit-code }}
  headline:
    description: The verdict in one line, or why there is none.
    value: ${{ steps.gate.outputs.headline || 'digline could not be installed.' }}
  run-key:
    description: The key of the run. Empty if there is none.
    value: ${{ steps.gate.outputs.run-key }}
  report:
    description: The path of a file with what `digline compare` printed.
    value: ${{ steps.gate.outputs.report }}

runs:
  using: composite
  steps:
    - id: wheel
      name: Name the wheel
      shell: bash
      run: exec python "$GITHUB_ACTION_PATH/action/install.py" key

    - id: cache
      uses: actions/cache/restore@v6
      with:
        key: ${{ steps.wheel.outputs.key }}
        path: ${{ steps.wheel.outputs.folder }}

    - id: install
      name: Install digline-rs
      shell: bash
      env:
        WHEEL_FOLDER: ${{ steps.wheel.outputs.folder }}
        INPUT_EXTRAS: ${{ inputs.extras }}
      run: exec python "$GITHUB_ACTION_PATH/action/install.py"

    # Saved now: a red gate would skip a save at the end of the job.
    - if: ${{ !steps.cache.outputs.cache-hit }}
      uses: actions/cache/save@v6
      with:
        key: ${{ steps.wheel.outputs.key }}
        path: ${{ steps.wheel.outputs.folder }}

    # Before any of the suite's code runs, since this step holds the token.
    - id: base
      name: Fetch the base branch's commit
      if: ${{ github.event.pull_request.number }}
      shell: bash
      env:
        BASE_SHA: ${{ github.event.pull_request.base.sha }}
        INPUT_ROOT: ${{ inputs.root }}
        INPUT_GITHUB_TOKEN: ${{ inputs.github-token }}
      run: exec python "$GITHUB_ACTION_PATH/action/base_branch.py"

    - id: entry
      name: Name the cached run
      shell: bash
      env:
        INPUT_SUITE: ${{ inputs.suite }}
        INPUT_ROOT: ${{ inputs.root }}
        INPUT_TENANT: ${{ inputs.tenant }}
        INPUT_ENV: ${{ inputs.env }}
        INPUT_CHANGED: ${{ inputs.changed }}
      run: exec python "$GITHUB_ACTION_PATH/action/gate.py" key

    - id: restore
      if: ${{ steps.entry.outputs.prefix }}
      uses: actions/cache/restore@v6
      with:
        key: ${{ steps.entry.outputs.key }}
        restore-keys: ${{ steps.entry.outputs.prefix }}
        path: ${{ steps.entry.outputs.folder }}

    - id: gate
      name: Run and compare
      shell: bash
      env:
        INPUT_SUITE: ${{ inputs.suite }}
        INPUT_ROOT: ${{ inputs.root }}
        INPUT_TENANT: ${{ inputs.tenant }}
        INPUT_ENV: ${{ inputs.env }}
        INPUT_RUN: ${{ inputs.run }}
        INPUT_CHANGED: ${{ inputs.changed }}
        INPUT_FAIL_FAST: ${{ inputs.fail-fast }}
        RUN_FOLDER: ${{ steps.entry.outputs.folder }}
        BASE_COMMIT: ${{ steps.base.outputs.commit }}
        INPUT_COMMENT: ${{ inputs.comment }}
        INPUT_COMMENT_ON_SUCCESS: ${{ inputs.comment-on-success }}
      run: exec python "$GITHUB_ACTION_PATH/action/gate.py"

    # A red run is saved too, or pull requests would carry over an older, green one.
    - id: save
      if: ${{ !cancelled() && steps.gate.outputs.save }}
      uses: actions/cache/save@v6
      with:
        key: ${{ steps.entry.outputs.key }}
        path: ${{ steps.entry.outputs.folder }}

    # A step of its own, so that no process above the suite's code holds the token.
    - id: comment
      name: Comment
      if: ${{ !cancelled() && steps.gate.outputs.comment && github.event.pull_request.number }}
      continue-on-error: true
      shell: bash
      env:
        COMMENT_FILE: ${{ steps.gate.outputs.comment }}
        PULL_REQUEST: ${{ github.event.pull_request.number }}
        INPUT_GITHUB_TOKEN: ${{ inputs.github-token }}
      run: exec python "$GITHUB_ACTION_PATH/action/comment.py"
