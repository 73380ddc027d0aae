# Set-up shared by the scripts beside this file. Everything it prints goes to stderr.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
build=$root/build
venv=$build/venv
torch_python=$build/python-env/bin/python
export PIP_ROOT_USER_ACTION=ignore
# Packages are installed without bytecode, so Python must keep what it compiles on first use.
unset PYTHONDONTWRITEBYTECODE

# A line of a package list may offer alternatives, best first: "a b c".
any_installed() {
  grep -qx installed < <(dpkg-query -W -f '${db:Status-Status}\n' "$@" 2>/dev/null)
}

first_available() {
  local package
  for package in "$@"; do
    if [[ -n $(apt-cache madison "$package") ]]; then
      echo "$package"
      return
    fi
  done
  echo "$1"
}

# install_packages LIST...: installs what is missing of scripts/packages/LIST.txt, unless the conda
# environment of environment.yml is active.
install_packages() {
  if [[ -f ${CONDA_PREFIX:-/none}/include/CLI/CLI.hpp ]] || ! command -v dpkg-query >/dev/null; then
    return 0
  fi
  local list line choices missing=() chosen=()
  for list in "$@"; do
    while read -ra choices; do
      any_installed "${choices[@]}" || missing+=("${choices[*]}")
    done < <(grep -v '^#' "$root/scripts/packages/$list.txt")
  done
  ((${#missing[@]} > 0)) || return 0

  local as_root=(env DEBIAN_FRONTEND=noninteractive)
  if ((EUID != 0)); then
    as_root=(sudo -n "${as_root[@]}")
  fi
  local can_install=true
  "${as_root[@]}" true 2>/dev/null || can_install=false
  if $can_install; then
    "${as_root[@]}" apt-get update -qq >&2
  fi
  for line in "${missing[@]}"; do
    read -ra choices <<<"$line"
    chosen+=("$(first_available "${choices[@]}")")
  done
  if ! $can_install; then
    cat >&2 <<END
Some packages are missing, and installing them takes root:
  sudo apt-get install ${chosen[*]}
Without root, conda can provide them:
  conda env create -f "$root/environment.yml" && conda activate numoracle
END
    exit 4
  fi
  echo "Installing ${chosen[*]}" >&2
  "${as_root[@]}" apt-get install -y -qq --no-install-recommends "${chosen[@]}" >&2
}

# Takes NVRTC and the headers from NVIDIA's Python packages into build/cuda, where the program looks.
install_toolkit() {
  local staging=$build/cuda-packages
  echo "No CUDA Toolkit works here. Taking NVRTC and its headers from NVIDIA's packages" >&2
  python3 -c 'import ensurepip' 2>/dev/null || install_packages download
  rm -rf "$staging"
  python3 -m venv "$staging/venv"
  "$staging/venv/bin/pip" install -q --disable-pip-version-check --only-binary :all: --no-deps \
    --target "$staging" -r "$root/scripts/packages/cuda-requirements.txt" >&2
  mv "$staging/nvidia/cu13" "$build/cuda"
  rm -rf "$staging"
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
    "$venv/bin/pip" install -q --disable-pip-version-check --no-compile \
      -r "$root/tests/requirements.txt" >&2
    cp "$root/tests/requirements.txt" "$venv/requirements.txt"
  fi
}

# A second environment, with PyTorch, Triton and the rest of tests/python/requirements.txt.
install_torch() {
  local environment=$build/python-env requirements=$root/tests/python/requirements.txt
  if ! cmp -s "$requirements" "$environment/requirements.txt"; then
    rm -rf "$environment"
    # PyPI's PyTorch brings gigabytes of CUDA libraries, and conda-forge has a build without them.
    if command -v micromamba >/dev/null; then
      micromamba create -q -y --no-pyc -p "$environment" -c conda-forge python=3.11 pytorch-cpu pip >&2
    else
      python3 -m venv "$environment"
    fi
    "$torch_python" -m pip install -q --disable-pip-version-check --no-compile -r "$requirements" >&2
    cp "$requirements" "$environment/requirements.txt"
  fi
}
