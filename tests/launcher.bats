#!/usr/bin/env bats
# scripts/cub, with real Pythons and real installs. The first install needs a package index.
# CUB_TEST_BASH names another bash to run it with.
# shellcheck disable=SC2030,SC2031 # each case is a subshell on purpose

bats_require_minimum_version 1.5.0

setup_file() {
  export ROOT=$BATS_TEST_DIRNAME/.. UV_CACHE_DIR=$BATS_FILE_TMPDIR/uv
  if [ -n "${CUB_TEST_BASH-}" ]; then # the launcher names its bash, so a copy names the other
    copy_plugin "$BATS_FILE_TMPDIR/plugin"
    { echo "#!$CUB_TEST_BASH" && tail -n +2 "$ROOT/scripts/cub"; } >"$BATS_FILE_TMPDIR/plugin/scripts/cub"
    ROOT=$BATS_FILE_TMPDIR/plugin
  fi
  unset "${!CUB_@}"
  export WARM=$BATS_FILE_TMPDIR/warm PYTHON VERSION
  PYTHON=$(python3 -c 'import os, sys; print(os.path.realpath(sys.executable))')
  VERSION=$(XDG_CACHE_HOME=$WARM "$ROOT/scripts/cub" --version)
}

setup() {
  cd "$BATS_TEST_TMPDIR" || return
  export XDG_CACHE_HOME="$PWD/a cache"
  cub=$ROOT/scripts/cub
  bin=$PWD/bin
  mkdir "$bin"
}

teardown() {
  chmod -R u+w "$BATS_TEST_TMPDIR"
}

warm() { XDG_CACHE_HOME=$WARM; }
with_python() { ln -s "$PYTHON" "$bin/${1:-python3}"; }
with_uv() { ln -s "$(command -v uv)" "$bin/uv"; }
only_bin() { PATH=$bin "$@"; }
offline() { UV_OFFLINE=1 UV_NO_CACHE=1 PIP_NO_INDEX=1 PIP_FIND_LINKS=$bin "$@"; }

fake() {
  printf '#!/bin/sh\n%s\n' "$2" >"$bin/$1"
  chmod +x "$bin/$1"
}

copy_plugin() {
  mkdir "$1"
  tar -C "$ROOT" --exclude __pycache__ -cf - helper requirements scripts | tar -C "$1" -xf -
}

# The last command printed the version, and on stderr either nothing or one line about installing.
ran_quietly() { [[ $status == 0 && $output == "$VERSION" && -z ${stderr-} ]]; }
ran_after_installing() { [[ $status == 0 && $output == "$VERSION" ]] && said "*... done."; }
# shellcheck disable=SC2053 # the argument is a pattern
said() { [[ ${stderr-} == cub:\ $1 && $stderr != *$'\n'* ]]; }

@test "the first run installs with uv and says so; the second is quiet" {
  with_python && with_uv
  run --separate-stderr only_bin "$cub" --version
  ran_after_installing
  run ! grep -q ensurepip "$XDG_CACHE_HOME/cub/install.log"
  run --separate-stderr only_bin "$cub" --version
  ran_quietly
}

@test "without uv it installs with pip, whatever pip is told about users and targets" {
  with_python
  PIP_USER=1 PIP_TARGET=$PWD/target run --separate-stderr only_bin "$cub" --version
  ran_after_installing
  [ ! -e target ]
}

@test "a stub and a broken Python are passed over" {
  fake python3 'echo "Python was not found"'
  fake python 'exit 1'
  with_python python3.12 && with_uv
  run --separate-stderr only_bin "$cub" --version
  ran_after_installing
}

@test "with no Python there is one line, and nothing is written" {
  run -1 --separate-stderr only_bin "$cub" --version
  said "Python 3.10 or newer is needed*"
  [ ! -e "$XDG_CACHE_HOME" ]
}

@test "with no packages to be had there is one line, and a later run recovers" {
  run -1 --separate-stderr offline "$cub" --version
  said "*failed: *Check the network*install.log*"
  CUB_NO_INSTALL=1 run -69 "$cub" --version
  run --separate-stderr "$cub" --version
  ran_after_installing
}

@test "a cache that cannot be made is one line" {
  touch "$XDG_CACHE_HOME"
  run -1 --separate-stderr "$cub" --version
  said "*failed: *Set XDG_CACHE_HOME*"
}

@test "first runs at once install once" {
  with_python
  fake uv "echo \"\$1\" >>'$PWD/calls'; exec '$(command -v uv)' \"\$@\""
  for number in 1 2 3; do
    only_bin "$cub" --version >"out-$number" &
    pids+=($!)
  done
  for pid in "${pids[@]}"; do wait "$pid"; done
  [ "$(cat out-*)" = "$VERSION"$'\n'"$VERSION"$'\n'"$VERSION" ]
  [ "$(grep -c pip calls)" = 1 ]
}

@test "a killed install is not used, and leaves nothing after the next one" {
  with_python
  # shellcheck disable=SC2016
  fake uv 'if [ "$1" = pip ]; then kill -9 "$PPID"; fi'
  run -137 only_bin "$cub" --version
  CUB_NO_INSTALL=1 run -69 "$cub" --version
  run --separate-stderr "$cub" --version
  ran_after_installing
  [ -z "$(find "$XDG_CACHE_HOME/cub" -maxdepth 1 -name '*unfinished*')" ]
}

@test "it rebuilds when its Python is gone, or replaced by one that fails" {
  "$cub" --version
  python=$(echo "$XDG_CACHE_HOME"/cub/env-*/bin/python)
  fake broken 'exit 1'
  touch -t 200101010000 "$bin/broken"
  for replacement in "$bin/gone" "$bin/broken"; do
    ln -sf "$replacement" "$python"
    CUB_NO_INSTALL=1 run -69 "$cub" --version
    run --separate-stderr "$cub" --version
    ran_after_installing
  done
}

@test "a patch release of Python needs no network" {
  "$cub" --version
  touch -t 200101010000 "$XDG_CACHE_HOME"/cub/env-*/stamp-*
  run --separate-stderr offline "$cub" --version
  ran_after_installing
}

@test "an environment that lost a package names the repair" {
  "$cub" --version
  rm -r "$XDG_CACHE_HOME"/cub/env-*/lib/python*/site-packages/click
  run -1 --separate-stderr "$cub" --version
  said "No module named 'click'. Delete $XDG_CACHE_HOME/cub *"
}

@test "CUB_NO_INSTALL exits quietly with no environment, and runs with one" {
  CUB_NO_INSTALL=1 run -69 "$cub" --version
  [[ -z $output && ! -e $XDG_CACHE_HOME ]]
  warm
  CUB_NO_INSTALL=1 run --separate-stderr "$cub" --version
  ran_quietly
}

@test "CUB_PYTHON needs no environment" {
  CUB_PYTHON=$(echo "$WARM"/cub/env-*/bin/python) CUB_NO_INSTALL=1 run --separate-stderr "$cub" --version
  ran_quietly
  CUB_PYTHON=$bin/gone run -1 --separate-stderr "$cub" --version
  said "CUB_PYTHON names no program*"
}

@test "an unknown extra is refused" {
  CUB_EXTRA=nonsense run -1 --separate-stderr "$cub" --version
  said "installing Python packages for nonsense into *no extra named 'nonsense'*"
}

@test "it installs through a chain of relative symlinks to a folder with a space" {
  copy_plugin "a plugin"
  ln -s "a plugin/scripts/cub" link
  ln -s ../link "$bin/cub"
  PATH=$bin:$PATH run --separate-stderr cub --version
  ran_after_installing
}

@test "once warm it is one exec and no other process, with no HOME and no PATH" {
  strace -o /dev/null true || skip "strace is missing or cannot trace here"
  ln -s "$cub" link
  for blank in A=1 HOME= PATH=; do
    env -i "$blank" XDG_CACHE_HOME="$WARM" "$(command -v strace)" -f -qq -o trace \
      -e trace=execve,fork,vfork,clone,clone3 ./link --version >out
    [ "$(cat out)" = "$VERSION" ]
    [ "$(grep -c . trace)" = 2 ] # the launcher itself, then Python
  done
}

@test "the cache is under HOME when XDG_CACHE_HOME is empty or relative" {
  mkdir home
  ln -s "$WARM" home/.cache
  for value in "" relative; do
    HOME=$PWD/home XDG_CACHE_HOME=$value run --separate-stderr "$cub" --version
    ran_quietly
  done
}

@test "nothing is imported from PYTHONPATH or the current folder" {
  mkdir cub
  echo 'raise SystemExit("the wrong module")' | tee click.py venv.py cub/__init__.py
  PYTHONPATH=$PWD PYTHONHOME=$PWD run --separate-stderr "$cub" --version
  ran_after_installing
}

@test "a read-only plugin folder stays as it is, and its bytecode is cached" {
  warm
  copy_plugin plugin
  chmod -R a-w plugin
  before=$(find plugin)
  plugin/scripts/cub --version
  [ "$(find plugin)" = "$before" ]
  ls "$WARM/cub/bytecode$(pwd -P)"/plugin/helper/cub/cli/main.*.pyc
}

@test "two checkouts share an environment, and each runs its own code" {
  warm
  copy_plugin other
  echo '__version__ = "other"' >other/helper/cub/__init__.py
  run -0 other/scripts/cub --version
  [ "$output" = "cub other" ]
  run --separate-stderr "$cub" --version
  ran_quietly
}

@test "arguments and the exit code pass through" {
  warm
  run -2 "$cub" "it's * \$HOME"
  [[ $output == *"it's * \$HOME"* ]]
}

@test "native Windows is told to use WSL" {
  OSTYPE=msys run -1 --separate-stderr "$cub" --version
  said "*Use WSL."
}
