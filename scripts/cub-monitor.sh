#!/bin/bash
# Tell an open session of Claude Code when a `cub run` ends. Each line printed here starts a model
# turn, so it prints one fixed line for a run, and nothing that the project's files say.

folder=$PWD
until [[ -f $folder/.cub/settings.json ]]; do
  [[ $folder == */* ]] || exit 0
  folder=${folder%/*}
done
news=$folder/.cub/local/run-ended

rm -f "$news" # SessionStart has told of whatever ended earlier
while sleep "${CUB_MONITOR_SECONDS:-5}" && kill -0 "$PPID" 2>/dev/null; do
  # Of several sessions, only the one that removes the file speaks.
  if [[ -f $news ]] && rm "$news" 2>/dev/null; then
    echo "A cub run has ended. Tell the user briefly what 'cub run status --agent' says."
  fi
done
