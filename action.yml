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
        git cat-file -e "$BASE^{commit}" 2>/dev/null || git fetch -q --no-tags --depth=1 origin "$BASE" || true
        "$RUNNER_TEMP/shelfscope/bin/shelfscope" diff --git "$BASE" --format markdown -- "$CHECKED" >> "$GITHUB_STEP_SUMMARY" ||
          echo "### The diff against the base could not be made. The job's log says why." >> "$GITHUB_STEP_SUMMARY"
