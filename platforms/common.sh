# shellcheck shell=bash
# The steps that arm.sh and windows.sh share. Each sets $work, its own folder under build/.
: "${work:?}"
host=$PWD/build/platforms/host  # a native Python of the target's version, with the build tools
lib=$work/lib                   # the package, with the core built for the target
PYTHON_VERSION=3.11

unset OBJADAPT_DATA OBJADAPT_BUILD PYTHONDONTWRITEBYTECODE
unset OPENBLAS_CORETYPE PYTHONHOME PYTHONPATH  # these describe this machine, not the target
export OPENBLAS_NUM_THREADS=1 OMP_NUM_THREADS=1

# require FILE_OR_COMMAND:PACKAGE...: stop with the names of all the packages that are missing.
require() {
    local pair missing=()
    for pair in "$@"; do
        [ -e "${pair%:*}" ] || command -v "${pair%:*}" >/dev/null || missing+=("${pair#*:}")
    done
    [ ${#missing[@]} = 0 ] || echo "Missing Debian packages: apt-get install ${missing[*]}" >&2
    if ! command -v micromamba >/dev/null; then
        echo "Missing: micromamba, which fetches conda-forge's Python" >&2
        exit 1
    fi
    [ ${#missing[@]} = 0 ] || exit 1
}

# conda_python FOLDER [OPTION...]
conda_python() {
    [ -e "$1/.complete" ] && return
    rm -rf "$1"
    micromamba create -q -y --override-channels -c conda-forge -p "$@" "python=$PYTHON_VERSION"
    touch "$1/.complete"
}

install_host_tools() {
    conda_python "$host"
    "$host/bin/python" -m pip install -q --no-compile --root-user-action ignore \
        "setuptools>=77" "Cython>=3.3" scipy uv
}

# install_dependencies FOLDER PLATFORM [REQUIREMENT...]
# pip would evaluate the environment markers for this machine; uv does so for PLATFORM.
install_dependencies() {
    "$host/bin/uv" pip install -q --python "$host/bin/python" --only-binary :all: \
        --target "$1" --python-platform "$2" -r pyproject.toml --extra test "${@:3}"
}

# build_package [BUILD_EXT_OPTION...]: setup.py's release build, by the compiler in $CC.
build_package() {
    "$host/bin/python" setup.py -q build_ext --build-temp "$work/temp" --build-lib "$work/core" "$@"
    rm -rf "$lib"
    OBJADAPT_BUILD=none "$host/bin/python" setup.py -q build_py --build-lib "$lib"
    cp -r "$work/core/." "$lib"
}

# precompile FOLDER...: bytecode is the same on every platform, and quickest to compile natively.
precompile() {
    "$host/bin/python" -m compileall -qq -x '/(tests?|lib2to3)/' "$@"
}
