#!/bin/sh
# Runs a command on host "north", from which `mpirun --host north,south` reaches a second host. Both are namespaces
# inside one made for the purpose, with their own network, name, shared memory and view of FOLDER/out.
#
#   unshare --user --map-root-user --net --mount --uts two_hosts.sh FOLDER COMMAND...
set -eu
PATH=$PATH:/usr/sbin:/sbin

become() {
    hostname "$1"
    mount -t tmpfs none /dev/shm
    mount --bind "$2/$1" "$2/out"
}

case $1 in
--shell) # Open MPI's remote shell. Like ssh, it passes on no environment.
    folder=$2
    shift 3
    exec ip netns exec south unshare --uts --mount env -i PATH="$PATH" HOME="$folder" "$0" --south "$folder" "$*"
    ;;
--south)
    become south "$2"
    exec sh -c "$3"
    ;;
esac

folder=$1
shift
mkdir "$folder/north" "$folder/south" "$folder/out"
printf '127.0.0.1 localhost\n192.0.2.1 north\n192.0.2.2 south\n' >"$folder/hosts"
mount --bind "$folder/hosts" /etc/hosts
mount -t tmpfs none /run
ip netns add south
ip link add wire type veth peer name wire netns south
ip address add 192.0.2.1/24 dev wire
ip -n south address add 192.0.2.2/24 dev wire
for link in lo wire; do
    ip link set "$link" up
    ip -n south link set "$link" up
done
become north "$folder"
export OMPI_MCA_plm_rsh_agent="$0 --shell $folder" OMPI_MCA_btl=self,vader,tcp
export OMPI_MCA_oob_tcp_if_include=wire OMPI_MCA_btl_tcp_if_include=wire
exec "$@"
