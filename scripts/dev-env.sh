# shellcheck shell=bash
# Source this from the root of a checkout to put the development tools on PATH.
#
# They are installed once, under ${XDG_CACHE_HOME:-~/.cache}/cub/dev. The Python packages are those
# of requirements/dev.txt. Claude Code, Codex and bats come from npm, or are left out without it.

# The launcher finds a Python and builds the environment, as it does for users, with one more extra.
install_python_tools() {
  local checksum cache
  checksum=$(cat requirements/runtime.txt requirements/dev.txt | cksum)
  cache=$1/python-${checksum%% *}
  local launch=(env "XDG_CACHE_HOME=$cache" CUB_PYTHON= CUB_NO_INSTALL= CUB_EXTRA=)
  if [ ! -f "$cache/done" ] || ! "${launch[@]}" CUB_NO_INSTALL=1 scripts/cub --version >/dev/null; then
    rm -f "$cache/done"
    "${launch[@]}" CUB_EXTRA=dev scripts/cub --version >/dev/null || return
    touch "$cache/done"
  fi
  PATH=$(printf '%s' "$cache"/cub/env-*/bin):$PATH
}

install_npm_tools() {
  local claude=2.1.358 codex=0.177.3 bats=1.13.0 folder
  folder=$1/claude-$claude-codex-$codex-bats-$bats
  if [ ! -f "$folder/done" ]; then
    command -v npm >/dev/null || return 0
    echo "cub: installing Claude Code $claude, Codex $codex and bats $bats into $folder" >&2
    mkdir -p "$folder"
    npm install --prefix "$folder" --no-audit --no-fund --no-update-notifier --loglevel=error \
      "@anthropic-ai/claude-code@$claude" "@openai/codex@$codex" "bats@$bats" >&2 || return
    touch "$folder/done"
  fi
  # Only bats goes on PATH: no test may find a `claude` or a `codex` that it did not set up.
  PATH=$folder/node_modules/bats/bin:$PATH
  export CUB_TEST_CLAUDE=${CUB_TEST_CLAUDE:-$folder/node_modules/.bin/claude}
  export CUB_TEST_CODEX=${CUB_TEST_CODEX:-$folder/node_modules/.bin/codex}
}

install_python_tools "${XDG_CACHE_HOME:-$HOME/.cache}/cub/dev" &&
  install_npm_tools "${XDG_CACHE_HOME:-$HOME/.cache}/cub/dev"
