# shellcheck shell=bash
# Sourced by the scripts: installs what is missing, and builds. Progress goes to standard error.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)

build_packages=(gcc libc6-dev cmake ninja-build pkg-config
    libsqlite3-dev libpq-dev libjansson-dev libyajl-dev libxxhash-dev libcurl4-openssl-dev
    libmicrohttpd-dev librdkafka-dev libzstd-dev libssl-dev)
test_packages=(curl openssl libcriterion-dev sqlite3 postgresql dpkg-dev file groff-base systemd
    python3 python3-django python3-psycopg2 locales)

# install_packages PACKAGE...: needs root or sudo only if one of them is missing.
install_packages() {
    if ! command -v dpkg-query >/dev/null; then
        echo "This is not Debian or Ubuntu; assuming the equivalents of: $*" >&2
        return
    fi
    local package missing=() as_root=()
    for package in "$@"; do
        if [[ $(dpkg-query -W -f '${db:Status-Abbrev}' "$package" 2>/dev/null) != *ii* ]]; then
            missing+=("$package")
        fi
    done
    if ((${#missing[@]} == 0)); then
        return
    fi
    if ((EUID != 0)); then
        if ! command -v sudo >/dev/null; then
            echo "Packages are missing. As root, run: apt-get install ${missing[*]}" >&2
            return 1
        fi
        as_root=(sudo)
    fi
    echo "Installing ${missing[*]}" >&2
    local apt=("${as_root[@]}" env DEBIAN_FRONTEND=noninteractive
        apt-get -qq -o DPkg::Lock::Timeout=300 -o Acquire::Retries=3)
    # One broken third-party source fails the update, yet rarely matters to the install.
    if [[ -z ${lists_are_fresh:-} ]]; then
        "${apt[@]}" update >&2 || true
        lists_are_fresh=yes
    fi
    "${apt[@]}" install -y --no-install-recommends "${missing[@]}" >&2
}

# The one tool that the scripts do not install: no apt package has it.
require_micromamba() {
    if ! command -v micromamba >/dev/null; then
        echo "Install micromamba and put it on PATH. It fetches the test servers that Debian" >&2
        echo "lacks: MySQL, and other versions of PostgreSQL. scripts/test needs none of them" >&2
        echo "without --all, and takes a PostgreSQL of your own as PG_BINDIR=FOLDER." >&2
        return 1
    fi
}

# install_from_conda_forge FOLDER PACKAGE...
install_from_conda_forge() {
    require_micromamba
    echo "Installing ${*:2} into $1" >&2
    rm -rf "$1"
    micromamba create -qy -p "$1" -c conda-forge "${@:2}" >&2
}

# Puts chromium and promtool on PATH for the tests of serve, and installs pgbouncer.
install_serve_test_tools() {
    command -v chromium >/dev/null || install_packages chromium
    [ -x /usr/sbin/pgbouncer ] || install_packages pgbouncer
    local tools=$root/build/tools
    PATH=$PATH:$tools/usr/bin
    if command -v promtool >/dev/null || ! command -v apt-get >/dev/null; then
        return
    fi
    if [[ $(apt-cache show promtool 2>/dev/null) == *Filename:* ]]; then
        install_packages promtool
        return
    fi
    # Older releases have it inside prometheus, whose installation would start a server.
    echo "Unpacking promtool into $tools" >&2
    mkdir -p "$tools"
    (cd "$tools" && apt-get -qq download prometheus >&2 &&
        dpkg-deb --fsys-tarfile prometheus_*.deb | tar -x ./usr/bin/promtool &&
        rm prometheus_*.deb)
}

# configure_build NAME: installs what that build needs, and sets up build/NAME.
configure_build() {
    local packages=("${build_packages[@]}") options=()
    case $1 in
    release) options=(-DCMAKE_BUILD_TYPE=RelWithDebInfo) ;;
    plain) options=(-DCMAKE_BUILD_TYPE=RelWithDebInfo "-DCMAKE_C_FLAGS_RELWITHDEBINFO=-O2 -g") ;;
    asan) options=(-DCMAKE_BUILD_TYPE=Debug "-DCMAKE_C_FLAGS_DEBUG=-Og -g1"
        "-DLOCKSTEP_SANITIZE=address,undefined") ;;
    tsan) options=(-DCMAKE_BUILD_TYPE=Debug "-DCMAKE_C_FLAGS_DEBUG=-O1 -g1"
        -DLOCKSTEP_SANITIZE=thread) ;;
    fuzz)
        packages+=(clang libclang-rt-dev lld llvm)
        options=(-DCMAKE_C_COMPILER=clang -DCMAKE_BUILD_TYPE=Debug
            "-DCMAKE_C_FLAGS_DEBUG=-O1 -gline-tables-only" "-DLOCKSTEP_SANITIZE=address,undefined"
            -DLOCKSTEP_FUZZ=ON)
        ;;
    minimal) options=(-DCMAKE_BUILD_TYPE=Debug -DLOCKSTEP_WERROR=ON
        -DLOCKSTEP_WITH_{POSTGRES,KAFKA,SERVER,CURL,WEBHOOKS,CHANNELS}"=OFF") ;;
    *)
        echo "There is no build named $1: choose release, minimal, plain, asan, tsan or fuzz." >&2
        return 2
        ;;
    esac
    if [[ $1 == plain || $1 == asan ]]; then
        packages+=("${test_packages[@]}")
        options+=(-DLOCKSTEP_TESTS=ON -DLOCKSTEP_WERROR=ON)
    fi
    install_packages "${packages[@]}"
    cmake -S "$root" -B "$root/build/$1" -G Ninja --log-level=WARNING "${options[@]}" >/dev/null
}

# refuse_test_hooks BINARY: fails if it has a crash point or the simulated disk.
refuse_test_hooks() {
    local names
    names=$(grep -rhoP --include='*.c' --exclude-dir=build '(?<=CRASH_POINT\(")[^"]+' "$root")
    if grep -aoF -e "$names" -e TEST_CRASH_LOG -e TEST_DISK "$1" >&2; then
        echo "$1 has those, which belong only in a test build." >&2
        return 1
    fi
}

# build NAME [TARGET...]: configures build/NAME and builds the targets, or everything.
build() {
    local name=$1
    shift
    configure_build "$name"
    ninja -C "$root/build/$name" "$@" >&2
}
