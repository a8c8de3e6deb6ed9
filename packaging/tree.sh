# shellcheck shell=bash
# What the packages share: their options, and the tree of files that each is made from.
umask 022

root=$(realpath "$(dirname "${BASH_SOURCE[0]}")/..")
binary=
revision=1
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
tree=$work/tree
agent=$tree/usr/bin/noust-agent

usage() {
  sed -n '2,/^set /{/^#/s/^# \{0,1\}//p}' "$0" >&2
  exit 1
}

fail() {
  echo "${0##*/}: $*" >&2
  exit 1
}

# other_option NAME VALUE: a script that has more options replaces it.
other_option() { usage; }

# read_options KIND ARGUMENT…
read_options() {
  output=$root/target/$1
  shift
  while (($#)); do
    (($# >= 2)) || usage
    case $1 in
      --binary) binary=$2 ;;
      --output) output=$2 ;;
      --revision) revision=$2 ;;
      *) other_option "$1" "$2" ;;
    esac
    shift 2
  done
  [[ $revision =~ ^[0-9][A-Za-z0-9.+~]*$ ]] || fail "a revision starts with a digit, and has only letters, digits and .+~"
}

# put FOLDER FILE…
put() { install -D -m 644 -t "$tree/$1" "${@:2}"; }
# generate FILE ARGUMENT…: what the packaged program itself prints.
generate() { "$agent" "${@:2}" | install -D -m 644 /dev/stdin "$tree/$1"; }

add_program() {
  if [[ -z $binary ]]; then
    (cd "$root" && cargo build --release --locked --all-features --bin noust-agent --target-dir target)
    binary=$root/target/release/noust-agent
  fi
  [[ -f $binary && -x $binary ]] || fail "$binary is not a program"
  install -D -s "$binary" "$agent"
}

# add_service FOLDER_OF_UNITS
add_service() {
  install -D -t "$tree/usr/sbin" "$root/systemd/noust-agent-doctor"
  put "$1" "$root/systemd/noust-agent.service"
  install -d -m 700 "$tree/etc/noust-agent/credentials"
}

# add_help FOLDER_OF_ZSH
add_help() {
  generate usr/share/bash-completion/completions/noust-agent completions bash
  generate "usr/share/zsh/$1/_noust-agent" completions zsh
  generate usr/share/fish/vendor_completions.d/noust-agent.fish completions fish
  "$agent" man-pages "$tree/usr/share/man/man1"
  gzip -9n "$tree"/usr/share/man/man1/*
  add_manual
}

# Its links into the repository are led to where the package has those files.
add_manual() {
  local manual=$tree/usr/share/doc/noust-agent
  put usr/share/doc/noust-agent "$root"/docs/*.{md,png}
  put usr/share/doc/noust-agent/guides "$root"/docs/guides/*
  put usr/share/doc/noust-agent/reference "$root"/docs/reference/*
  # By name, since whoever has tried an example has left secrets beside it.
  (cd "$root" && find examples \( -name '*.yaml' -o -name '*.example-identity.txt' \) -exec install -D -m 644 {} "$manual/{}" \;)
  sed -i -E 's|\]\(\.\./\.\./examples/|](../examples/|; s|\]\(\.\./\.\./packaging/[a-z]+/|](../../../noust-agent/|' "$manual"/*/*.md
  cat "$root"/LICENSE-{MIT,APACHE} >"$manual/copyright"
}

# Not under /usr/share/doc, which small systems leave out.
add_data() {
  generate usr/share/noust-agent/config.schema.json schema config
  generate usr/share/noust-agent/manifest.schema.json schema manifest
  put usr/share/noust-agent "$root"/packaging/{config.sample.yaml,prometheus/noust-agent.rules.yml,grafana/noust-agent.dashboard.json}
}

# To dpkg and to rpm, 1.0.0~rc.1 comes before 1.0.0.
version_of_program() { "$agent" --version | cut -d' ' -f2 | tr - '~'; }

# deliver FILE
deliver() {
  install -D -m 644 -t "$output" "$1"
  realpath "$output/${1##*/}"
}
