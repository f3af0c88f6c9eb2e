# Sourced by the other scripts: the virtual environment, and how to build the project into it.
# PYTHON names the interpreter for a new environment, and PINVKIT_VENV its place.

set -euo pipefail
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
venv=${PINVKIT_VENV:-$root/.venv}
export PIP_DISABLE_PIP_VERSION_CHECK=1
unset PYTHONPATH

enter_environment() {
    if [[ ! -x $venv/bin/pip ]]; then
        local python=${PYTHON:-python3}
        if ! "$python" -c 'import sys; sys.exit(sys.version_info < (3, 15))'; then
            echo "pinvkit needs Python 3.15 or later; set PYTHON to such an interpreter" >&2
            exit 1
        fi
        "$python" -m venv "$venv"
    fi
    export PATH=$venv/bin:$PATH
}

# install_group build|EXTRA: the requirements that pyproject.toml lists, without the project.
install_group() {
    python "$root/ci/requirements.py" "$1" > "$venv/$1.txt"
    python -m pip install --quiet --requirement "$venv/$1.txt"
}

# build NAME PIP_ARGUMENTS...: pip reinstalls a directory every time, so nothing stale can run.
# The build directory is kept, so only the files that changed are compiled again.
build() {
    echo "Building pinvkit; the first time takes a minute or two" >&2
    install_group build
    # Cython's dependency lists miss "from package cimport module", so a changed .pxd rebuilds all.
    local folder=$venv/build-$1 declarations
    declarations=$(find "$root/src" -name '*.pxd' -exec cksum {} + | sort)
    if [[ ! -f $folder.pxd || $(< "$folder.pxd") != "$declarations" ]]; then
        rm -rf "$folder"
        echo "$declarations" > "$folder.pxd"
    fi
    python -m pip install --quiet --no-build-isolation \
        --config-settings "build-dir=$folder" "${@:2}"
}
