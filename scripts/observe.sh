# shellcheck shell=bash disable=SC2154 # cub-hook.sh sources this, and sets $scripts and $state
# Find the cub commands in a shell line, and append them to the route log.
#
# Only words that stand in hooks/vocabulary.txt reach the log. So a line needs no escaping, and
# can hold no free text, path or value.

nl=$'\n' heredoc=''
work_left=20000000 # each step copies the rest of the line, so a huge line is given up on

# observe LINE: the line is a JSON string's content.
observe() {
  IFS= read -r -d '' vocabulary <"$scripts/../hooks/vocabulary.txt"
  vocabulary=$nl$vocabulary
  value=$1 && unescape
  rest=$value
  scan
}

# Split $rest into commands and their unquoted words, up to its end or a closing parenthesis.
scan() {
  local words=() word='' quoted='' redirect='' plain char
  while (((work_left -= ${#rest} + 5000) > 0 && ${#FUNCNAME[@]} < 30)); do
    if [[ -n $quoted ]]; then
      take '([^"\$]|\\.|\$[^("\$])*'
    else
      plain=${rest%%[\"\\\$\'[:space:]\;\&\|\(\)\`\<\>\#]*}
      word+=$plain rest=${rest:${#plain}}
    fi
    char=${rest:0:1} rest=${rest:1}
    case $char in
      \") if [[ -n $quoted ]]; then quoted=; else quoted=1; fi ;;
      \') take "[^']*" && rest=${rest:1} ;;
      \\) [[ $rest == "$nl"* ]] || word+=${rest:0:1} && rest=${rest:1} ;;
      \$)
        word+=$char
        [[ $quoted$rest != \'* ]] || take "'([^'\\]|\\\\.)*'"
        [[ $rest != \(\(* ]] || take '[^)]*\)\)?' # arithmetic, where << is a shift
        [[ $rest == \(* ]] && rest=${rest:1} && scan
        ;;
      \#) if [[ -n $word ]]; then word+=$char; else take "[^$nl]*" && word=; fi ;;
      [\<\>]) start_redirect ;;
      [[:blank:]]) end_word ;;
      *)
        end_word
        ((${#words[@]} == 0)) || log_if_cub "${words[@]}"
        words=()
        [[ $char == "$nl" && -n $heredoc ]] && skip_heredoc
        [[ -n $char ]] || return
        # At the top, a closing parenthesis only ends a pattern of `case`.
        if [[ ${FUNCNAME[1]} == observe ]]; then [[ $rest == *cub* ]]; else [[ $char != \) ]]; fi || return
        [[ $char != \( ]] || scan
        ;;
    esac
  done
}

# take REGEX: move a match from $rest to $word. On a long text ${rest%%...} takes quadratic time.
take() {
  [[ $rest =~ ^$1 ]] && word+=${BASH_REMATCH[0]} rest=${rest:${#BASH_REMATCH[0]}}
}

end_word() {
  [[ -n $word ]] || return
  case $redirect in
    '') words+=("$word") ;;
    heredoc) heredoc=$word ;;
  esac
  word='' redirect=''
}

start_redirect() {
  [[ $word != [0-9] ]] || word=
  end_word
  case $char$rest in
    '<<<'*) redirect=path rest=${rest:2} ;;
    '<<-'*) redirect=heredoc rest=${rest:2} ;;
    '<<'*) redirect=heredoc rest=${rest:1} ;;
    ?[\>\&\|]*) redirect=path rest=${rest:1} ;;
    ?\(*) ;;
    *) redirect=path ;;
  esac
}

skip_heredoc() {
  local line end=$heredoc
  heredoc=
  {
    while IFS=$'\t' read -r line && [[ $line != "$end" ]]; do :; done
    IFS= read -r -d '' rest
  } <<<"$rest"
}

log_if_cub() {
  local command='' flags word
  while [[ $1 != cub && ($1 != */cub || $1 =~ ^[A-Za-z0-9_]+=) ]]; do
    case $1 in
      if | then | elif | else | while | until | do | ! | \{ | *=* | -* | [0-9]*) ;;
      time | env | command | exec | nohup | nice | timeout | bash | uv | run | python*) ;;
      *) return ;;
    esac
    shift
  done
  shift
  while (($#)); do
    case $1 in
      --project-dir) shift ;;
      --project-dir=*) ;;
      *)
        [[ $1 != *[!a-z-]* && $vocabulary == *"$nl$command$1"[:\ ]* ]] || break
        command+="$1 "
        ;;
    esac
    shift
  done
  command=${command% }
  [[ $vocabulary == *"$nl$command:"* ]] || return
  flags=${vocabulary%%"$nl$command:"*} && flags=${vocabulary:${#flags}+1} flags="${flags%%"$nl"*} "

  local line="cub $command"
  for word; do
    word=${word:0:40} word=${word%%=*}
    [[ $word != -- ]] || break
    [[ $word != --help && $word != -h ]] || return
    [[ $word == -* && $word != *[!A-Za-z0-9-]* && $flags == *" $word"[=\ ]* ]] && line+=" $word"
  done
  append "$line"
  answer_unsure_prompt "$command" "$@"
}

append() {
  local now
  [[ ! -L $state/route-log.jsonl ]] || return # a clone could point a link anywhere
  TZ=UTC0 printf -v now '%(%Y-%m-%dT%H:%M:%SZ)T' -1 || now=$(date -u +%Y-%m-%dT%H:%M:%SZ)
  # One short write in append mode, which parallel hooks cannot interleave.
  printf '{"ts": "%s", "cmd": "%s"}\n' "$now" "$1" >>"$state/route-log.jsonl"
}

# The helper left this file if it was unsure of the prompt: see route/learned/phrases.py.
answer_unsure_prompt() {
  local IFS=$'\037'
  [[ -d $state/local/unsure ]] && field prompt_id && [[ $value != */* ]] || return
  local file=$state/local/unsure/$value.prompt
  [[ -f $file && ! -L $file && ! -L ${file%/*} ]] && printf '%s\0' "$*" >>"$file"
}
