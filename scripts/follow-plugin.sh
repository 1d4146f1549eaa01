#!/bin/bash
# Write ~/.local/bin/cub, which runs whichever version of this plugin Claude Code has installed.
#
# A link would not do: each version has a folder of its own, and an update marks the old one
# with .orphaned_at and later deletes it.
set -eu
versions=$(cd "$(dirname "$0")/../.." && pwd)
command=~/.local/bin/cub
mark='# Runs the installed version of the cub plugin.'

if [ -e "$command" ] && [[ $(readlink "$command") != "$versions"/* ]] && ! grep -qxF "$mark" "$command"; then
  echo "cub: $command is another program. Move it away, then try again." >&2
  exit 1
fi
mkdir -p "${command%/*}"
rm -f "$command"
{
  printf '#!/bin/bash\n%s\nversions=%q newest=\n' "$mark" "$versions"
  cat <<'SCRIPT'
for folder in "$versions"/*; do
  [[ -f $folder/scripts/cub && ! -e $folder/.orphaned_at ]] || continue
  [[ -n $newest && $newest -nt $folder ]] || newest=$folder
done
[[ -z $newest ]] || exec /bin/bash "$newest/scripts/cub" "$@"
echo "cub: the plugin is no longer in $versions. Install it again, or delete $0." >&2
exit 1
SCRIPT
} >"$command"
chmod +x "$command"
echo "cub: wrote $command"
