# Sourced by the scripts beside it, with $root set to the checkout. It makes .venv, puts it first on
# PATH, and defines install_groups and install_wheel, which do nothing when nothing has changed.
# All that it prints goes to standard error. PYTHON chooses the interpreter for a new .venv.

venv=$root/.venv

# Keeps JAX, TensorFlow and S3 clients from looking for accelerators and cloud metadata servers.
stay_offline() {
    export JAX_PLATFORMS=cpu TPU_SKIP_MDS_QUERY=1 NO_GCE_CHECK=true AWS_EC2_METADATA_DISABLED=true
}

fail() {
    echo "$0: $1" >&2
    exit 1
}

# is_stale STAMP PATH...: whether the stamp is missing, or older than a source file under the paths.
is_stale() (
    stamp=$1
    shift
    cd "$root"
    [ ! -e "$stamp" ] || [ -n "$(
        find "$@" \( -name __pycache__ -o -path python/tfmsg/protos \) -prune \
            -o -type f -newer "$stamp" -print
    )" ]
)

pip_install() {
    python -m pip install --quiet --disable-pip-version-check "$@" >&2
}

# install_groups NAME...: dependency groups of pyproject.toml, resolved together.
install_groups() (
    cd "$root"
    stamp=$venv/groups-$(echo "$*" | tr ' ' -).stamp
    is_stale "$stamp" pyproject.toml || return 0
    echo "Installing the dependency groups: $*" >&2
    pip_install 'pip>=25.1' # The first with --group.
    for group; do
        shift
        set -- "$@" --group "$group"
    done
    pip_install "$@"
    touch "$stamp"
)

install_wheel() (
    cd "$root"
    stamp=$venv/wheel.stamp
    is_stale "$stamp" Cargo.toml Cargo.lock pyproject.toml build.rs crates proto python src ||
        return 0
    command -v cargo >/dev/null || fail "building tfmsg needs Rust, and cargo is not on PATH"
    echo "Building tfmsg; the first build takes a few minutes" >&2
    # Stamped before the build, so that an edit made during it counts as newer.
    touch "$stamp.new"
    pip_install 'maturin>=1.9,<2'
    rm -rf "$venv/wheel"
    maturin build --release --locked --out "$venv/wheel" >&2
    pip_install --force-reinstall --no-deps "$venv"/wheel/*.whl
    pip_install "$venv"/wheel/*.whl # Its dependencies.
    mv "$stamp.new" "$stamp"
)

if [ ! -x "$venv/bin/pip" ]; then
    "${PYTHON:-python3}" -c 'import sys; sys.exit(sys.version_info < (3, 11))' ||
        fail "tfmsg needs Python 3.11 or later; set PYTHON to one"
    "${PYTHON:-python3}" -m venv "$venv" >&2
fi
export VIRTUAL_ENV="$venv" PATH="$venv/bin:$PATH"
