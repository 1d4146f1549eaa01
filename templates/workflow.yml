# Works through cub's backlog on several runners, and opens one pull request.
# It needs the secret ANTHROPIC_API_KEY, and the repository setting "Allow GitHub Actions to create
# and approve pull requests". docs/many-machines.md in cub's manual has the rest.
name: cub

on:
  schedule:
    - cron: "17 2 * * *"
  workflow_dispatch: # which only someone who can push may start

permissions: {}
concurrency: cub

env:
  TOTAL_USD: 20 # for all runners together
  BRANCH: cub/night-${{ github.run_id }}
  CUB_SOURCE: <SOURCE>
  CLAUDE_VERSION: 2.1.358

defaults:
  run:
    shell: bash
    working-directory: <FOLDER>

jobs:
  work:
    runs-on: ubuntu-24.04
    timeout-minutes: 350
    permissions:
      contents: write
    strategy:
      fail-fast: false
      matrix:
        runner: [1, 2]
    env:
      RUNNER_COUNT: 2 # as many as the matrix has
    steps:
<PREPARE>
      - name: Install the sandbox and Claude Code
        if: runner.environment == 'github-hosted'
        run: |
          sudo apt-get update -qq
          sudo apt-get install -qq -y bubblewrap socat
          # Ubuntu keeps bubblewrap from the namespaces that it needs.
          sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0
          npm install --global "@anthropic-ai/claude-code@$CLAUDE_VERSION"
      # Install here whatever else the set-up and the verify command need.
      - name: Work
        env:
          GH_TOKEN: ${{ github.token }}
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
        run: |
          cub sync --yes
          share=$(awk -v total="$TOTAL_USD" -v count="$RUNNER_COUNT" 'BEGIN { print total / count }')
          timeout 320m cub run --yes --branch "$BRANCH" --budget "$share" --until 4h
      - name: Save the work that did not land
        if: always()
        env:
          GH_TOKEN: ${{ github.token }}
          SAVED: refs/cub/saved/${{ github.run_id }}-${{ github.run_attempt }}-${{ matrix.runner }}
        run: |
          cub sync --yes || true
          if [ -n "$(git for-each-ref refs/cub/failed)" ]; then
            git push origin "refs/cub/failed/*:$SAVED/*"
          fi

  publish:
    needs: work
    if: ${{ !cancelled() }}
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    permissions:
      contents: write
      pull-requests: write
    steps:
<PREPARE>
      - name: Open the pull request
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          git fetch --quiet origin
          if git show-ref --quiet "refs/remotes/origin/$BRANCH"; then
            cub sync --yes
            cub run publish "$BRANCH" --yes
          fi
