# shellcheck shell=bash
# For scripts that take what the machine lacks from conda-forge, into $RUSTNUFFT_TOOLS.
tools=${RUSTNUFFT_TOOLS:-${XDG_CACHE_HOME:-$HOME/.cache}/rustnufft}

# from_conda_forge PREFIX PACKAGE...
from_conda_forge() {
    local prefix=$1 conda
    shift
    [[ -e $prefix/complete ]] && return
    if ! conda=$(type -P micromamba || type -P mamba || type -P conda); then
        echo "$0: installing $* needs micromamba, mamba or conda on the PATH" >&2
        exit 1
    fi
    echo "$0: installing $* in $prefix" >&2
    "$conda" create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge "$@" >&2
    touch "$prefix/complete"
}

# Prints the folder of glibc 2.28's libraries.
old_glibc() {
    local platform=linux-64
    [[ $(uname -m) == x86_64 ]] || platform=linux-$(uname -m)
    from_conda_forge "$tools/glibc-2.28" "sysroot_$platform=2.28"
    echo "$tools/glibc-2.28/$(uname -m)-conda-linux-gnu/sysroot"
}
