#!/bin/sh
# Runs a command beside the hosts n0 to n3, which Open MPI can reach. All are namespaces inside one made for the purpose.
# Each link carries RATE, but for those that are named with a rate of their own.
#
#   unshare --user --map-root-user --net --mount --uts hosts.sh FOLDER RATE "1>2=40mbit ..." COMMAND...
set -eu
PATH=$PATH:/usr/sbin:/sbin

case $1 in
--shell) # Open MPI's remote shell
    host=$2
    shift 2
    exec ip netns exec "$host" unshare --uts --mount "$0" --become "$host" "$*"
    ;;
--become)
    hostname "$2"
    mount -t tmpfs none /dev/shm
    exec sh -c "$3"
    ;;
esac

folder=$1 rate=$2 exceptions=$3
shift 3
mount -t tmpfs none /run
hostname login
printf '127.0.0.1 localhost\n192.0.2.9 login\n' >"$folder/hosts"
ip link set lo up
ip link add name wire type bridge
ip address add 192.0.2.9/24 dev wire
ip link set wire up
for from in 0 1 2 3; do
    echo "192.0.2.1$from n$from" >>"$folder/hosts"
    ip netns add "n$from"
    ip link add name "port$from" master wire up type veth peer name wire netns "n$from"
    printf 'link set lo up\nlink set wire up\naddress add 192.0.2.1%s/24 dev wire\n' $from | ip -n "n$from" -batch -
    {
        echo "qdisc add dev wire root handle 1: htb"
        for to in 0 1 2 3; do
            own=$rate
            for exception in $exceptions; do
                [ "${exception%=*}" != "$from>$to" ] || own=${exception#*=}
            done
            echo "class add dev wire parent 1: classid 1:1$to htb rate $own burst 64k cburst 64k quantum 60000"
            echo "filter add dev wire parent 1: protocol ip u32 match ip dst 192.0.2.1$to flowid 1:1$to"
        done
    } | tc -n "n$from" -batch -
done
mount --bind "$folder/hosts" /etc/hosts
export OMPI_MCA_plm_rsh_agent="$0 --shell" OMPI_MCA_plm_rsh_no_tree_spawn=1 OMPI_MCA_btl=self,tcp
export OMPI_MCA_oob_tcp_if_include=wire OMPI_MCA_btl_tcp_if_include=wire
exec "$@"
