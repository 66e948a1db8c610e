name: shelfscope
description: Check what of a repository's skills and tools reaches the model.
inputs:
  path:
    description: The workspace to check.
    default: .
  args:
    description: Further flags of `shelfscope check`, set apart by spaces.
    default: ""
runs:
  using: composite
  steps:
    - uses: actions/setup-python@v5
      id: python
      with:
        python-version: "3.13"
        update-environment: false
    - shell: bash
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
        CHECKED: ${{ inputs.path }}
        FLAGS: ${{ inputs.args }}
      run: |
        "$PYTHON" -m venv "$RUNNER_TEMP/shelfscope"
        "$RUNNER_TEMP/shelfscope/bin/pip" install -q "$GITHUB_ACTION_PATH"
        read -ra flags <<< "$FLAGS"
        "$RUNNER_TEMP/shelfscope/bin/shelfscope" check --format github "${flags[@]}" -- "$CHECKED"
    - if: ${{ !cancelled() && github.event.pull_request.base.sha }}
      shell: bash
      env:
        BASE: ${{ github.event.pull_request.base.sha }}
        CHECKED: ${{ inputs.path }}
      run: |
        # The merge base needs the history of both commits, which a shallow checkout lacks.
        if ! git merge-base "$BASE" HEAD > /dev/null 2>&1; then
          git fetch -q --no-tags --depth=2147483647 origin "$BASE" "$(git rev-parse HEAD)" || true
        fi
        "$RUNNER_TEMP/shelfscope/bin/shelfscope" diff --git "$BASE..." --format markdown -- "$CHECKED" >> "$GITHUB_STEP_SUMMARY" ||
          echo "### The diff against the base could not be made. The job's log says why." >> "$GITHUB_STEP_SUMMARY"
