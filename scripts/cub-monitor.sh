#!/bin/bash
# Tell a session that used /cub:run when a run ends. Each line printed here is shown to the
# user and starts a model turn, so a run gets one fixed line, with nothing from the project's files.
#
# The end of this script starts a model turn too. So it lasts as long as the session, and outside
# a project it waits for one.

# Remove the file that a run leaves. Of several sessions, only one succeeds.
take_news() {
  local folder=$PWD
  until [[ -f $folder/.cub/settings.json ]]; do
    [[ $folder == */* ]] || return
    folder=${folder%/*}
  done
  local news=$folder/.cub/local/run-ended
  [[ -f $news ]] && rm "$news" 2>/dev/null
}

take_news # SessionStart has told of whatever ended earlier
while sleep "${CUB_MONITOR_SECONDS:-5}" && kill -0 "$PPID" 2>/dev/null; do
  if take_news; then
    echo "A cub run has ended. 'cub run status' says how it went."
  fi
done
