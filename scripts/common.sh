# Set-up that the scripts share. It installs only what is missing, on Debian or Ubuntu.
# shellcheck shell=bash
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

cache=${ROIKIT_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/roikit}
python=$cache/venv/bin/python

step() { printf '\n== %s (at %d s)\n' "$*" "$SECONDS"; }

as_root() { if [ "$(id -u)" = 0 ]; then "$@"; else sudo "$@"; fi; }

update_package_lists() {
  [ -n "${lists_updated:-}" ] || as_root apt-get update -qq
  lists_updated=1
}

need_packages() {
  if ! command -v dpkg-query >/dev/null; then
    echo "This is not Debian or Ubuntu, so see to these yourself: $*" >&2
    return
  fi
  local missing=() package
  for package; do
    [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed* ]] ||
      missing+=("$package")
  done
  [ ${#missing[@]} -gt 0 ] || return 0
  step "Installing ${missing[*]}"
  update_package_lists
  as_root env DEBIAN_FRONTEND=noninteractive \
    apt-get install -y -qq --no-install-recommends "${missing[@]}" >/dev/null
}

need_build_packages() {
  need_packages g++ cmake ninja-build ccache libxbyak-dev libtbb-dev libdnnl-dev libfmt-dev \
    libgtest-dev libbenchmark-dev libcli11-dev nlohmann-json3-dev libdlpack-dev \
    libstb-dev libexif-dev ocl-icd-opencl-dev librapidcheck-dev
}

need_test_python() {
  need_python pytest pytest-xdist hypothesis pillow markdown-it-py 'nanobind>=3,<4' tbb -r perf/requirements.txt
}

# need_python PIP_ARGUMENTS...: installs into the environment of $python.
need_python() {
  if [ ! -x "$python" ]; then
    need_packages python3 python3-venv python3-dev
    python3 -m venv "$cache/venv"
  fi
  "$python" -m pip install --quiet --disable-pip-version-check "$@"
}

# configure FOLDER CMAKE_ARGUMENTS...: a folder that is already set up keeps its generator.
configure() {
  local folder=$1 fresh=()
  shift
  [ -f "$folder/CMakeCache.txt" ] || fresh=(-G Ninja -DCMAKE_{CXX,CUDA}_COMPILER_LAUNCHER=ccache)
  cmake -S . -B "$folder" --log-level=WARNING --no-warn-unused-cli "${fresh[@]}" "$@" >/dev/null
}

# Sets up build/. CUDA takes a third of the time even for one GPU, so a new folder gets code for
# this machine's alone, and with no GPU none. If it is turned on later, it is for an H100.
configure_for_this_machine() {
  local gpu=90 with_cuda=OFF fresh=()
  if command -v nvidia-smi >/dev/null; then
    with_cuda=ON
    gpu=$(nvidia-smi --query-gpu=compute_cap --format=csv,noheader | tr -d . | grep -xm 1 '[0-9]*') || gpu=90
  fi
  [ -f build/CMakeCache.txt ] || fresh=(-DROIKIT_WITH_CUDA="$with_cuda" -DROIKIT_PRECOMPILE_HEADERS=ON)
  # The code is kept free of this compiler's warnings. Another may have new ones.
  local is_strict=OFF
  if [ "$(g++ -dumpversion)" = 12 ]; then is_strict=ON; fi
  CUDAARCHS=$gpu-real configure build -DROIKIT_WERROR=$is_strict -DROIKIT_OPERATORS= "${fresh[@]}" "$@"
}

# Sets up build-sanitize/: clang with ASan, UBSan and libFuzzer's counters. It takes Xbyak 7 and
# oneDNN 3 from conda-forge where it can, so that one more build covers those too.
configure_sanitized() {
  need_packages clang "libclang-rt-$(need_packages clang >&2 && clang -dumpversion | cut -d. -f1)-dev"
  if [ ! -d "$cache/newer" ] && command -v micromamba >/dev/null; then
    micromamba create -q -y -p "$cache/newer" -c conda-forge 'xbyak=7' 'onednn=3.*=omp*'
  fi
  local newer=()
  if [ -d "$cache/newer" ]; then
    newer=(-D{XBYAK,DNNL}_INCLUDE_DIR="$cache/newer/include"
      -DDNNL_LIBRARY="$cache/newer/lib/libdnnl.so" -DCMAKE_EXE_LINKER_FLAGS=-Wl,--allow-shlib-undefined)
  else
    echo "skipped: the newer Xbyak and oneDNN, which need micromamba"
  fi
  configure build-sanitize -DCMAKE_CXX_COMPILER=clang++ -DROIKIT_WERROR=ON -DROIKIT_WITH_CUDA=OFF \
    -DCMAKE_CXX_FLAGS_RELEASE="-O1 -gline-tables-only -D_GLIBCXX_ASSERTIONS" \
    -DCMAKE_CXX_FLAGS="-fsanitize=address,undefined,fuzzer-no-link -fno-sanitize-recover=all" \
    "${newer[@]}"
}

# copy_checkout FOLDER: a new repository that holds the files as they are now.
copy_checkout() {
  mkdir "$1"
  git ls-files --cached --others --exclude-standard | xargs cp --parents -t "$1"
  git -C "$1" init -q -b main
  git -C "$1" add -A
  git -C "$1" -c user.name=test -c user.email=test@example.com commit -qm copy
}

# build FOLDER TARGETS...
build() {
  local folder=$1
  shift
  # Without that sloppiness, ccache passes over every file that has a precompiled header.
  CCACHE_SLOPPINESS=pch_defines,time_macros CCACHE_BASEDIR=$PWD \
    cmake --build "$folder" --parallel "$(nproc)" --target "${@:-all}" |
    { grep -v '^\[' || true; }
}
