#!/usr/bin/env bats
# The hook's shell, on payloads captured from Claude Code. Its PATH has no jq and no Python, and
# a fake stands in for the helper. CUB_TEST_BASH names another bash to run it with.
# shellcheck disable=SC2016,SC2030,SC2031 # dollars stay as typed, and each test is a subshell

setup() {
  root=$(cd "$BATS_TEST_DIRNAME/.." && pwd)
  project="$BATS_TEST_TMPDIR/my project"
  log=$project/.cub/route-log.jsonl
  bin=$BATS_TEST_TMPDIR/bin
  calls=$BATS_TEST_TMPDIR/calls
  extra=(LANG=C.UTF-8)
  mkdir -p "$project/.cub" "$project/src/deep" "$bin"
  echo '{}' >"$project/.cub/settings.json"
  for tool in cat date mkdir sleep; do ln -s "$(command -v $tool)" "$bin/"; done
  fake_helper 'cat >/dev/null'
}

fake_helper() {
  printf '#!/bin/sh\n%s\necho called >>"%s"\n' "$1" "$calls" >"$bin/helper"
  chmod +x "$bin/helper"
}

hook() {
  env -i PATH="$bin" HOME="$BATS_TEST_TMPDIR" TZ=Asia/Tokyo CUB_PYTHON="$bin/helper" "${extra[@]}" \
    "${CUB_TEST_BASH:-$BASH}" "$root/scripts/cub-hook.sh" 2>&1 3>&-
}

# payload NAME [FOLDER]: as captured, pretty-printed.
payload() {
  sed "s|\"cwd\": \".*\"|\"cwd\": \"${2:-$project}\"|" "$root/tests/payloads/$1.json"
}

# ran COMMAND [OUTPUT_BYTES]: the compact event for a Bash call.
ran() {
  payload PostToolUse.Bash | python -c '
import json, sys
event = json.load(sys.stdin)
event["tool_input"]["command"] = sys.argv[1]
event["tool_response"]["stdout"] = "x" * int(sys.argv[2])
print(json.dumps(event, separators=(",", ":")))' "$1" "${2:-0}"
}

logged() {
  [ ! -f "$log" ] || python -c '
import json, sys
print(";".join(json.loads(line)["cmd"] for line in sys.stdin))' <"$log"
}

# logs COMMAND EXPECTED
logs() {
  rm -f "$log"
  [ -z "$(ran "$1" | hook)" ]
  [ "$(logged)" = "$2" ] || { echo "$1 logged: $(logged)" && false; }
}

wait_for() {
  for _ in {1..200}; do
    [ ! -s "$1" ] || return 0
    sleep 0.05
  done
  false
}

@test "logs the captured command in UTC, silently and without the helper" {
  before=$(date -u +%Y-%m-%dT%H:%M:%SZ)
  run hook < <(payload PostToolUse.Bash)
  [ "$status$output" = 0 ]
  pattern='^\{"ts": "(.{19}Z)", "cmd": "cub task ready"\}$'
  [[ $(<"$log") =~ $pattern ]] || false
  [[ ! ${BASH_REMATCH[1]} < $before && ! ${BASH_REMATCH[1]} > $(date -u +%Y-%m-%dT%H:%M:%SZ) ]] || false
  [ ! -e "$calls" ]
}

# The helper's own reader of shell lines is held to the same table.
@test "sees cub wherever a command can start, and keeps only its own names" {
  python -c '
import json, sys
sys.stdout.write("".join(f"{k}\0{v}\0" for k, v in json.load(sys.stdin).items()))
' <"$root/tests/shell_lines.json" >"$BATS_TEST_TMPDIR/table"
  [ -s "$BATS_TEST_TMPDIR/table" ]
  while IFS= read -r -d '' -u 4 line && IFS= read -r -d '' -u 4 expected; do
    logs "$line" "$expected"
  done 4<"$BATS_TEST_TMPDIR/table"
}

@test "a search that finds nothing is a success" {
  payload PostToolUse.Bash.grep-no-match | sed 's/grep nomatch app.py/cub task list | grep x/' | hook
  [ "$(logged)" = 'cub task list' ]
}

@test "logs no command that failed or has yet to run" {
  payload PostToolUseFailure.Bash | sed 's/cub fail 1/cub status/' | hook
  payload PreToolUse.Bash | hook
  [ ! -e "$log" ]
}

@test "reads a long command, and takes all of a long output" {
  logs "echo '$(printf '%09000d' 0)' && cub status" 'cub status'
  set -o pipefail
  ran 'cub graph' 1000000 | hook
  [ "$(logged)" = 'cub status;cub graph' ]
}

@test "works from a subfolder, and in a folder whose name JSON escapes" {
  payload PostToolUse.Bash "$project/src/deep" | hook
  [ "$(logged)" = 'cub task ready' ]
  mv "$project" "$project \"é\" 5%"
  log="$project \"é\" 5%/.cub/route-log.jsonl"
  payload PostToolUse.Bash "$project"' \\"é\\" 5%' | hook
  [ "$(logged)" = 'cub task ready;cub task ready' ]
}

@test "parallel hooks lose no line" {
  payload PostToolUse.Bash >"$BATS_TEST_TMPDIR/event"
  (for _ in {1..40}; do hook <"$BATS_TEST_TMPDIR/event" & done && wait)
  [ "$(logged | tr ';' '\n' | grep -cx 'cub task ready')" = 40 ]
}

@test "does nothing outside a project or for a worker" {
  extra=(CUB_RUN_ACTIVE=1)
  for name in PostToolUse.Bash SessionStart Stop UserPromptExpansion; do
    [ -z "$(payload $name | hook)" ]
  done
  extra=(LANG=C)
  rm "$project/.cub/settings.json"
  for name in PostToolUse.Bash SessionStart Stop PreToolUse.Write.agent-flag; do
    [ -z "$(payload $name | hook)" ]
  done
  [ -z "$(ls -A "$project/.cub")" ]
  [ ! -e "$calls" ]
}

@test "exits 0 in silence on bad input, an unwritable log and a broken helper" {
  mkdir "$log"
  fake_helper 'echo broken >&2; exit 2'
  for input in '' '{' '{"hook_event_name": "PostToolUse"}' "$(payload PostToolUse.Bash)" \
    "$(payload PreToolUse.Write.agent-flag)" "$(payload UserPromptExpansion)"; do
    run hook <<<"$input"
    [ "$status$output" = 0 ]
  done
}

@test "writes through no link" {
  echo mine >"$BATS_TEST_TMPDIR/other"
  ln -s "$BATS_TEST_TMPDIR/other" "$log"
  ln -s "$BATS_TEST_TMPDIR/other" "$project/.cub/route-log.seen"
  payload PostToolUse.Bash | hook
  payload Stop | hook
  [ "$(<"$BATS_TEST_TMPDIR/other")" = mine ]
}

@test "never builds the environment" {
  extra=(CUB_PYTHON= PATH="$PATH")
  for name in SessionStart UserPromptExpansion PreToolUse.Write.agent-flag; do
    [ -z "$(payload $name | hook)" ]
  done
  [ ! -e "$BATS_TEST_TMPDIR/.cache" ]
}

@test "Stop returns before the compile ends, and compiles only what is new" {
  fake_helper "until [ -e '$BATS_TEST_TMPDIR/go' ]; do sleep 0.05; done"
  payload Stop | hook
  payload PostToolUse.Bash | hook
  touch -t 202001010000 "$log"
  [ -z "$(payload Stop | hook)" ]
  [ -z "$(payload Stop | hook)" ]
  [ ! -e "$calls" ]
  touch "$BATS_TEST_TMPDIR/go"
  wait_for "$calls"
  sleep 0.3
  [ "$(<"$calls")" = called ]
}

@test "a failed compile is logged" {
  fake_helper 'echo out of luck >&2'
  payload PostToolUse.Bash | hook
  payload Stop | hook
  wait_for "$project/.cub/local/hook-errors.log"
  [ "$(<"$project/.cub/local/hook-errors.log")" = 'out of luck' ]
}

@test "SessionStart puts cub first on PATH in a project, and last until there is one" {
  extra=(CLAUDE_ENV_FILE="$BATS_TEST_TMPDIR/env")
  path_after() { PATH=/other "$BASH" -c 'source "$0"; echo "$PATH"' "$BATS_TEST_TMPDIR/env"; }
  rm "$project/.cub/settings.json"
  payload SessionStart | hook
  [ "$(path_after)" = "/other:$root/scripts/bin" ]
  echo '{}' >"$project/.cub/settings.json"
  [ "$(path_after)" = "$root/scripts/bin:/other" ]
  [ "$(ls "$root/scripts/bin")" = cub ]
}

@test "the gate leaves the user's calls in the shell, unless the settings opt in" {
  for name in PreToolUse.Edit PostToolUse.Read SubagentStop; do payload $name | hook; done
  payload PostToolUse.Read.in-subagent | sed 's/cub:scout/Explore/' | hook
  [ ! -e "$calls" ]
  echo '{"research": {"gate_all_agents": true}}' >"$project/.cub/settings.local.json"
  payload PreToolUse.Edit | hook
  [ -e "$calls" ]
}

@test "does without the read -N and the clock that bash 3.2 lacks" {
  cat >"$BATS_TEST_TMPDIR/old-bash" <<'OLD'
read() { [[ $2 != -N ]] || return 2; builtin read "$@"; }
printf() { [[ $3 != '%('* ]] || return 1; builtin printf "$@"; }
OLD
  extra=(BASH_ENV="$BATS_TEST_TMPDIR/old-bash")
  set -o pipefail
  ran 'cub status' 200000 | hook
  pattern='^\{"ts": "20.{17}Z", "cmd": "cub status"\}$'
  [[ $(<"$log") =~ $pattern ]] || false
}
