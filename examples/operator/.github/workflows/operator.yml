name: Operator

on:
  schedule:
    - cron: "17 */6 * * *" # the cadence of operator.toml
  workflow_dispatch:

# With no `contents: write`, no baseline, register or policy can change through this workflow.
permissions:
  actions: read
  contents: read
  issues: write

concurrency: operator

env:
  SCRIPTS: . # the folder that holds loop.py
  DECISIONS: .digline/acme/decisions # with your tenant in place of acme

jobs:
  cycle:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: actions/setup-python@v7
        with:
          python-version: "3.12"
      - name: Install your application, and digline-rs with its mcp extra
        run: pip install --requirement requirements.txt

      - name: Restore the journal
        id: journal
        continue-on-error: true
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          last=$(gh run list --workflow operator.yml --branch "$GITHUB_REF_NAME" --status success \
            --limit 1 --json databaseId --jq '.[].databaseId')
          gh run download "${last:?no cycle has ended yet}" --name decisions --dir "$DECISIONS"

      - name: Run the cycle # give this step your providers' keys
        run: python "$SCRIPTS/loop.py"
      - name: Decide
        env:
          LOST: ${{ steps.journal.outcome != 'success' && '--streak-unknown' || '' }}
        run: python "$SCRIPTS/decide.py" ${LOST:+"$LOST"}
      - name: Keep the journal
        uses: actions/upload-artifact@v7
        with:
          name: decisions
          path: ${{ env.DECISIONS }}
          include-hidden-files: true

      - name: Ask a model, if the variable OPERATOR_MODEL names one
        if: vars.OPERATOR_MODEL != ''
        continue-on-error: true
        env:
          MODEL: ${{ vars.OPERATOR_MODEL }}
          OPENAI_API_KEY: ${{ secrets.OPENAI_API_KEY }}
        run: if jq --exit-status .escalate decision.json; then python "$SCRIPTS/judgment.py" --model "$MODEL"; fi
      - name: Write the alert
        run: |
          python "$SCRIPTS/dossier.py" --judgment judgment.txt
          cat alert.md >> "$GITHUB_STEP_SUMMARY"

      - name: Open an issue, unless this is a dry run
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          if [ "$(jq .escalate decision.json)/$(jq .escalation.dry_run cycle.json)" = true/false ]; then
            gh issue create --body-file alert.md \
              --title "$(jq --raw-output '"digline: \(.verdict) in \(.tenant)/\(.suite)"' cycle.json)" \
              --label "$(jq --raw-output '.escalation.labels | join(",")' cycle.json)"
          fi
