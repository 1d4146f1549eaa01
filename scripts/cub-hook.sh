#!/bin/bash
# cub's one hook. Claude Code sends an event as JSON on stdin; docs/hooks.md lists them.
#
# It fires on most tool calls, so it decides with builtins alone and starts Python only for work
# that needs it. It never installs, and exits 0 whatever happens. CUB_DEBUG=1 traces it.

if [[ -n $CUB_DEBUG ]]; then set -x; else exec 2>/dev/null; fi
payload='' unread='' state=''
LC_ALL=C # matching bytes is several times faster than matching characters
scripts=${BASH_SOURCE[0]%/*}
[[ $scripts == /* ]] || { [[ -d $scripts ]] && scripts=$PWD/$scripts; } || scripts=$PWD

# What decides an event comes first, and a tool's output may run to megabytes: read only the head.
# Bash 3.2 has no -N.
IFS= read -r -N 4096 payload || [[ -n $payload ]] || IFS= read -r -d '' -n 4096 payload
((${#payload} < 4096)) || unread=1

# field KEY: set $value to that string, still escaped. Inside a string every quote has a
# backslash, so no text can pass for a key.
field() {
  local pattern="\"$1\" *: *\"(([^\"\\]|\\\\.)*)\""
  value=
  [[ $payload == *\"$1\"* && $payload =~ $pattern ]] && value=${BASH_REMATCH[1]}
}

required_field() {
  field "$1" && return
  [[ -n $unread ]] && payload+=$(cat) && unread= && field "$1"
}

unescape() {
  [[ $value == *\\* ]] || return 0
  [[ $value != *\\u* ]] || local LC_ALL=C.UTF-8
  # shellcheck disable=SC2059 # a format's escapes are those of JSON
  printf -v value -- "${value//\%/%%}"
}

# Set $start to the event's folder, and $state to the .cub folder at or above it.
find_project() {
  field cwd && unescape
  [[ $value == /* && -d $value ]] || value=${CLAUDE_PROJECT_DIR:-$PWD}
  start=$value
  until [[ -f $value/.cub/settings.json ]]; do
    [[ $value == */* ]] || return
    value=${value%/*}
  done
  state=$value/.cub
}

# A clone could point a link anywhere. The helper looks at the rest of the folder.
may_write() {
  [[ ! -L $state && ! -L $state/local ]]
}

run_helper() {
  CUB_NO_INSTALL=1 "$BASH" "$scripts/cub" hook --project-dir "$start"
}

hand_over() {
  { printf %s "$payload" && [[ -n $unread ]] && cat; } | run_helper
}

is_gated() {
  local file settings
  [[ -z $CUB_NO_RESEARCH ]] && find_project || return
  [[ -n $CUB_RUN_ACTIVE ]] && return
  field agent_type && [[ $value == cub:* ]] && return
  # The helper decides. The shell only rules out settings that cannot be asking for the gate.
  for file in "$state"/settings{,.local}.json; do
    [[ -f $file ]] || continue
    IFS= read -r -d '' settings <"$file" && return # it stopped at a NUL, so this is UTF-16
    [[ $settings == *\\u00[5-7]* ]] && return      # a letter of the key may be escaped
    [[ $settings == *gate_all_agents* && $settings =~ gate_all_agents[^f]*true ]] && return
  done
  return 1
}

after_bash() {
  required_field command || return
  local line=$value
  if [[ $event == PostToolUse:* && -z $CUB_RUN_ACTIVE && $line == *cub[\ \"\'\\]* ]] && find_project && may_write; then
    # shellcheck source=scripts/observe.sh
    source "$scripts/observe.sh" && observe "$line"
  fi
  case $line in
    *cat* | *sed* | *grep* | *rg\ * | *head* | *tail* | *awk* | *nl\ * | *less* | *more* | *show*)
      is_gated && hand_over
      ;;
  esac
}

answer() {
  field command_name && [[ $value == cub:* && $value != cub:init ]] || return
  find_project
  hand_over || [[ -n $state ]] || echo 'This is not a cub project yet. Start with /cub:init.'
}

# The file is sourced before each Bash call, so the order changes as soon as /cub:init has run.
# shellcheck disable=SC2016
put_on_path() {
  local bin=$scripts/bin root=${state%/.cub}
  [[ -L $bin/cub ]] || bin=$scripts # in a wheel the link is a copy, which cannot find its way
  printf 'if [ -f %q ]; then export PATH=%q:"$PATH"; else export PATH="$PATH":%q; fi\n' \
    "${root:-$start}/.cub/settings.json" "$bin" "$bin" >>"$CLAUDE_ENV_FILE"
  # An installer or a synced folder may have dropped the execute bits.
  [[ -x $scripts/cub ]] ||
    printf 'if [ -f %q ] || ! command -v cub >/dev/null; then cub() { /bin/bash %q "$@"; }; fi\n' \
      "${root:-$start}/.cub/settings.json" "$scripts/cub" >>"$CLAUDE_ENV_FILE"
}

compile_if_new() {
  local log=$state/route-log.jsonl seen=$state/route-log.seen errors=$state/local/hook-errors.log
  [[ -s $log && ! $seen -nt $log && ! -L $seen && ! -L $errors ]] && : >"$seen" || return
  {
    set +x # a trace would pass for a failure
    mkdir -p "$state/local" && run_helper <<<'{"hook_event_name": "Stop"}' 2>>"$errors"
  } </dev/null &>/dev/null &
}

required_field hook_event_name
event=$value
[[ $event != *ToolUse* ]] || { required_field tool_name && event+=:$value; }
case $event in
  PostToolUse:Bash | PostToolUseFailure:Bash) after_bash ;;
  PostToolUse:Read | PostToolUse:Grep | PreToolUse:*Edit | PreToolUse:Write) is_gated && hand_over ;;
  *)
    # Only the research gate acts on the workers of `cub run`.
    [[ -n $CUB_RUN_ACTIVE ]] || case $event in
      Stop) find_project && may_write && compile_if_new ;;
      UserPromptExpansion) answer ;;
      SessionStart)
        find_project && hand_over
        [[ -z $CLAUDE_ENV_FILE ]] || put_on_path
        ;;
    esac
    ;;
esac

# The sender must not meet a closed pipe. Only a very long rest is worth a process.
[[ -z $unread ]] || { read -r -N 32768 _; (($? == 1)); } || cat >/dev/null
exit 0
