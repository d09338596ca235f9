name: okfkit validate
description: Check a bundle against the Open Knowledge Format, and annotate the findings.
inputs:
  path:
    description: The bundle's folder.
    default: .
  strict:
    description: Fail on warnings too.
    default: "false"
runs:
  using: composite
  steps:
    - uses: actions/setup-python@v5
      id: python
      with:
        python-version: "3.12"
        update-environment: false
    - shell: bash
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
        BUNDLE: ${{ inputs.path }}
        STRICT: ${{ inputs.strict }}
      run: |
        "$PYTHON" -m pip install --quiet --target "$RUNNER_TEMP/okfkit" "$GITHUB_ACTION_PATH"
        options=(--github)
        if [ "$STRICT" = true ]; then options+=(--strict); fi
        PYTHONPATH="$RUNNER_TEMP/okfkit" "$PYTHON" -P -m okfkit validate "${options[@]}" -- "$BUNDLE"
