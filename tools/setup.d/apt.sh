# shellcheck shell=bash
# Installs what is missing of packages.txt.

has_header() {
    "${CC:-cc}" -E -x c - <<<"#if !__has_include(<$1>)"$'\n#error\n#endif' &>/dev/null
}

has_module() {
    system_python -c 'import importlib.util, sys; sys.exit(not importlib.util.find_spec(sys.argv[1]))' "$1" 2>/dev/null
}

has_file() {
    [[ -e $1 ]]
}

# A wrapper can be there without its headers. The variables are those that the build honours.
has_mpi() {
    local wrapper=$1
    case $wrapper in
    mpicc) wrapper=${MPICC:-$1} ;;
    mpicc.mpich) wrapper=${MPICH_MPICC:-$1} ;;
    mpicc.openmpi) wrapper=${OPENMPI_MPICC:-$1} ;;
    esac
    "$wrapper" -E -x c - <<<'#include <mpi.h>' &>/dev/null
}

# Prints "PACKAGE (CHECK NAME)" for each package that the named purposes need and the machine lacks.
missing_packages() {
    local purpose package check name
    while read -r purpose package check name; do
        if [[ -n $purpose && " $* " == *" $purpose "* ]] && ! "has_$check" "$name" </dev/null; then
            echo "$package ($check $name)"
        fi
    done <"${root:?}/tools/setup.d/packages.txt"
}

can_be_root() {
    [[ $(id -u) == 0 ]] || sudo -n true 2>/dev/null || { [[ -t 0 ]] && has_program sudo && sudo -v; }
}

apt_get() {
    local command=(env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=600 "$@")
    [[ $(id -u) == 0 ]] || command=(sudo "${command[@]}")
    "${command[@]}" >&2
}

# Failures are left for the caller's checks to find: one broken source fails the update, but not the installation.
apt_install() {
    say "installing $*"
    [[ -n ${apt_is_updated-} ]] || apt_get update || true
    apt_is_updated=yes
    apt_get install -y --no-install-recommends ${dpkg_path:+-o "DPkg::Path=$dpkg_path"} "$@" || true
}

# report_missing LIST REASON ADVICE
report_missing() {
    die "these are missing, and $2:"$'\n  '"${1//$'\n'/$'\n'  }"$'\n'"$3"
}

install_packages() {
    local missing packages
    missing=$(missing_packages "$@")
    [[ -n $missing ]] || return 0
    mapfile -t packages < <(cut -d' ' -f1 <<<"$missing" | sort -u)

    has_program apt-get ||
        report_missing "$missing" "there is no apt-get" "Install or load their equivalents, then try again."
    can_be_root || report_missing "$missing" "you lack the rights to install them" \
        "Load them as modules, or ask an administrator to run: apt-get install ${packages[*]}"

    apt_install ca-certificates "${packages[@]}"
    missing=$(missing_packages "$@")
    [[ -z $missing ]] || report_missing "$missing" "apt-get did not provide them" \
        "See its messages above, and check that CC, MPICC and PATH name programs that work."
}

# Debian starts a package's daemons, and enables them for every boot. The tests start their own in private namespaces,
# so here the tools through which packages do that are replaced with ones that do nothing.
apt_install_without_daemons() {
    local idle tool
    idle=$(mktemp -d)
    for tool in invoke-rc.d update-rc.d deb-systemd-invoke deb-systemd-helper; do
        ln -s /bin/true "$idle/$tool"
    done
    dpkg_path=$idle:/usr/sbin:/usr/bin:/sbin:/bin apt_install "$@"
    rm -r "$idle"
}

# One at a time, since apt-get installs nothing if the distribution lacks any of those named.
install_extras() {
    local package missing
    for package in $(missing_packages extra | cut -d' ' -f1); do
        if has_program apt-get && can_be_root; then apt_install_without_daemons "$package"; fi
    done
    missing=$(missing_packages extra)
    [[ -z $missing ]] || say "the tests that need these will be skipped: ${missing//$'\n'/, }"
}
