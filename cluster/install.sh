#!/bin/bash
# Install what try-slurm.sh and try-s3.sh need, unless it is there.
#
#   cluster/install.sh slurm    Debian's SLURM and munge (needs root)
#   cluster/install.sh s3       SeaweedFS from conda-forge, into the user's cache (needs micromamba)
set -euo pipefail

seaweedfs=${XDG_CACHE_HOME:-$HOME/.cache}/bgdask-seaweedfs
PATH=$PATH:/usr/sbin:$seaweedfs/bin

has() {
    for program; do command -v "$program" >/dev/null || return 1; done
}

(($#)) || set -- slurm s3
for part; do
    case $part in
    slurm)
        has slurmctld slurmd sbatch munged ip && continue
        apt-get update -qq
        DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends \
            slurm-wlm munge iproute2 >/dev/null
        ;;
    s3)
        has weed || micromamba create --yes --quiet --prefix "$seaweedfs" --channel conda-forge seaweedfs
        ;;
    *)
        echo "usage: cluster/install.sh [slurm] [s3]" >&2
        exit 2
        ;;
    esac
done
