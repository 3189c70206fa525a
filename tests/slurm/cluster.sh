#!/bin/bash
# Runs Slurm with a login host and two nodes, n1 and n2, until standard input ends. Each has its own host name and shared
# memory. All talk over a loopback device that nothing outside can reach.
#
#   unshare --net --uts --mount --pid --fork --mount-proc cluster.sh FOLDER      (as root; the logs go to FOLDER)
#
# The script is the first process of its namespace, so the kernel ends every daemon and job with it.
set -eu
PATH=$PATH:/usr/sbin:/sbin
logs=$1
home=/run/cluster

mount -t tmpfs none /run
mount -t tmpfs none /dev/shm
mkdir -p $home/{state,n1/tmp,n2/tmp}
ip link set lo up
# getaddrinfo finds nothing on a host whose only address is 127.0.0.1.
ip address add 127.0.0.2/8 dev lo
echo '127.0.0.1 localhost login n1 n2' >$home/hosts
mount --bind $home/hosts /etc/hosts
hostname login

# Without a TmpFS for each node, both make the same folder for PMIx, and every step on two nodes fails.
export SLURM_CONF=$home/slurm.conf
cat >$SLURM_CONF <<END
ClusterName=test
SlurmctldHost=login(127.0.0.1)
SlurmUser=root
AuthInfo=socket=$home/munge.socket
StateSaveLocation=$home/state
SlurmdSpoolDir=$home/%n
TmpFS=$home/%n/tmp
SlurmctldPidFile=$home/slurmctld.pid
SlurmdPidFile=$home/%n.pid
SlurmctldLogFile=$logs/slurmctld.log
SlurmdLogFile=$logs/%n.log
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
SchedulerParameters=batch_sched_delay=0,sched_interval=1,requeue_delay=0
MessageTimeout=60
KillWait=30
ReturnToService=2
NodeName=n1 NodeAddr=127.0.0.1 Port=17001 CPUs=16
NodeName=n2 NodeAddr=127.0.0.1 Port=17002 CPUs=16
PartitionName=all Nodes=n1,n2 Default=YES MaxTime=5 State=UP
END

mungekey --create --keyfile $home/munge.key
munged --key-file $home/munge.key --socket $home/munge.socket --pid-file $home/munged.pid \
    --seed-file $home/munge.seed --log-file $home/munged.log
slurmctld -c
for node in n1 n2; do
    unshare --uts --mount sh -c "hostname $node && mount -t tmpfs none /dev/shm && slurmd -N $node"
done
echo started
read -r _ || true
