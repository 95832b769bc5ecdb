#!/bin/bash
# Run a command (default: a shell) beside a throwaway one-machine SLURM. Needs root.
#
#   cluster/try-slurm.sh bgdask submit jobs/1-process-archive.toml --cluster cluster/one-machine.toml
#
# SLURM listens on every interface, so it and the command run in a network namespace that has only
# loopback. They share a process namespace too, so nothing outlives the command.
# For S3 as well: cluster/try-slurm.sh cluster/try-s3.sh COMMAND
set -euo pipefail

PATH=$PATH:/usr/sbin
command -v slurmctld >/dev/null || { echo "SLURM is missing: run cluster/install.sh slurm" >&2; exit 1; }

if [[ ${1-} != --inside ]]; then
    folder=$(mktemp -d)
    trap 'rm -rf "$folder"' EXIT
    unshare --net --pid --fork --kill-child --mount-proc "$0" --inside "$folder" "$@"
    exit
fi
folder=$2
shift 2

ip link set lo up
# Without an address besides 127.0.0.1, getaddrinfo(AI_ADDRCONFIG) finds nothing for SLURM.
ip address add 127.0.0.2/8 dev lo

export SLURM_CONF=$folder/slurm.conf BGDASK_TEST_SLURM=1
host=$(hostname -s)
cat >"$SLURM_CONF" <<END
ClusterName=bgdask
SlurmctldHost=$host(127.0.0.1)
SlurmUser=root
AuthType=auth/munge
AuthInfo=socket=$folder/munge.socket
StateSaveLocation=$folder/state
SlurmdSpoolDir=$folder/spool
SlurmctldPidFile=$folder/slurmctld.pid
SlurmdPidFile=$folder/slurmd.pid
SlurmctldLogFile=$folder/slurmctld.log
SlurmdLogFile=$folder/slurmd.log
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
MailProg=/bin/true
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=batch_sched_delay=0,sched_interval=1
KillWait=2
ReturnToService=2
# More cores and memory than the machine may have, so that a driver and its workers fit.
SlurmdParameters=config_overrides
NodeName=$host NodeAddr=127.0.0.1 CPUs=16 RealMemory=65536
PartitionName=main Nodes=ALL Default=YES MaxTime=INFINITE State=UP
END

mkdir "$folder/state" "$folder/spool"
mungekey --create --keyfile="$folder/munge.key"
chmod 711 "$folder"
munged --key-file="$folder/munge.key" --socket="$folder/munge.socket" \
    --pid-file="$folder/munge.pid" --log-file="$folder/munge.log" --seed-file="$folder/munge.seed"
slurmctld
slurmd -N "$host"
until [[ $(sinfo --noheader --format=%T 2>/dev/null) == idle ]]; do
    if ((SECONDS > 60)); then
        tail "$folder"/*.log >&2
        echo "SLURM did not start" >&2
        exit 1
    fi
    sleep 0.3
done

# Not exec: this shell is the namespace's first process, and must reap the daemons' children.
"${@:-$SHELL}"
exit
