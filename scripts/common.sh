# Set-up shared by the scripts beside this file. Everything it prints goes to stderr.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
build=$root/build
venv=$build/venv

# install_packages LIST...: installs what is missing of scripts/packages/LIST.txt.
install_packages() {
  command -v dpkg-query >/dev/null || return 0
  local list package missing=()
  for list in "$@"; do
    while read -r package; do
      if [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) != installed ]]; then
        missing+=("$package")
      fi
    done < <(grep -v '^#' "$root/scripts/packages/$list.txt")
  done
  ((${#missing[@]} > 0)) || return 0

  local as_root=(env DEBIAN_FRONTEND=noninteractive)
  if ((EUID != 0)); then
    if ! sudo -n true 2>/dev/null; then
      echo "These packages are missing: sudo apt-get install ${missing[*]}" >&2
      exit 4
    fi
    as_root=(sudo "${as_root[@]}")
  fi
  echo "Installing ${missing[*]}" >&2
  "${as_root[@]}" apt-get update -qq >&2
  "${as_root[@]}" apt-get install -y -qq --no-install-recommends "${missing[@]}" >&2
}

# configure ON|OFF: with or without the tests. Once on, they stay on.
configure() {
  if [[ ! -f $build/build.ninja ]] ||
    { [[ $1 == ON ]] && ! grep -q '^NUMORACLE_TESTS:BOOL=ON' "$build/CMakeCache.txt"; }; then
    cmake -S "$root" -B "$build" -G Ninja "-DNUMORACLE_TESTS=$1" --log-level=WARNING >&2
  fi
}

# A Python environment in the build folder, with the packages of tests/requirements.txt.
install_python_packages() {
  if ! cmp -s "$root/tests/requirements.txt" "$venv/requirements.txt"; then
    python3 -m venv "$venv"
    "$venv/bin/pip" install -q --disable-pip-version-check -r "$root/tests/requirements.txt" >&2
    cp "$root/tests/requirements.txt" "$venv/requirements.txt"
  fi
}
