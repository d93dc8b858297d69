# Sourced by the other scripts: puts the tools in .tools/ and on PATH, and builds what they test.
cd "$(dirname "${BASH_SOURCE[0]}")/.."
export PATH="$PWD/.tools/conda/bin:$PATH"

fail() {
  echo "$0: $*" >&2
  exit 1
}

# conda NAME PACKAGE...: installs from conda-forge into .tools/NAME, again whenever the list changes.
conda() {
  local folder=".tools/$1"
  shift
  [[ -f "$folder/wanted" && "$(cat "$folder/wanted")" == "$*" ]] && return
  command -v micromamba >/dev/null || fail "micromamba is needed to install $*: see https://mamba.readthedocs.io"
  rm -rf "$folder"
  micromamba create --yes --quiet --prefix "$PWD/$folder" --override-channels --channel conda-forge "$@"
  echo "$*" >"$folder/wanted"
  hash -r
}

# debian PROGRAM PACKAGE...: installs the packages unless the program is there.
debian() {
  PATH="$PATH:/usr/sbin:/sbin" command -v "$1" >/dev/null && return
  [[ $EUID == 0 ]] && command -v apt-get >/dev/null || fail "$1 is needed: install ${*:2}"
  apt-get update -qq && DEBIAN_FRONTEND=noninteractive apt-get install -y -qq "${@:2}"
}

packages() {
  cmp -s "$1/package-lock.json" "$1/node_modules/.installed" && return
  (cd "$1" && npm ci --ignore-scripts --no-audit --no-fund && cp package-lock.json node_modules/.installed)
}

install_tools() {
  command -v cargo >/dev/null || fail "Rust is needed: see https://rustup.rs"
  conda conda nodejs=26 nvim=0.12 stylua=2.5.2 selene=0.29.0 lua-language-server=3.17.1 actionlint
  conda code-server code-server=4.114.0
  debian chromium chromium fonts-dejavu-core procps
  debian mount.exfat-fuse exfat-fuse exfatprogs
  debian bwrap bubblewrap
  debian pytest-3 python3-pytest
  packages .
  packages editors/vscode
}

# build dev|release: leaves the server in PITREE_BIN, and a VSIX with it.
build() {
  cargo build --locked --profile "$1" --target-dir target
  export PITREE_BIN="$PWD/target/${1/dev/debug}/pitree"
  (cd editors/vscode && npm run --silent package)
}
