# The lab's first process. enter.mjs starts it in fresh namespaces, so no mount here is seen outside.
set -eu
scratch=$1 project=$2 agents=$3 node=$4 electron=$5 uid=$6 gid=$7
shift 7

if [ -z "${LIDHOP_TEST_ACCOUNT:-}" ]; then
  ip link set lo up
  # An address that the network policy counts as public. It leads nowhere but this loopback.
  ip route add local 192.88.100.1 dev lo
fi
resolver=$(readlink -m /etc/resolv.conf)

# A fresh /run has no system bus, and no user's agent or keychain sockets.
mount -t tmpfs -o mode=755 lab /run
mkdir /run/lab /run/sshd
mount --bind "$scratch" /run/lab
mount --bind "$project" /run/lab/project
mount --bind "$agents" /run/lab/agents
mount --rbind "$node" /run/lab/node
[ -z "$electron" ] || mount --bind "$electron" /run/lab/electron
[ ! -d "$project/.cache/packages" ] || mount --bind "$project/.cache/packages" /run/lab/packages
[ ! -d "$project/.cache/programs" ] || mount --bind "$project/.cache/programs" /run/lab/programs
mount --bind /run/lab/passwd /etc/passwd
mount --bind /run/lab/hosts /etc/hosts
if [ -f /run/lab/resolv.conf ] && [ ! -e "$resolver" ]; then install -D -m 644 /run/lab/resolv.conf "$resolver"; fi
for ids in /etc/subuid /etc/subgid; do [ ! -f $ids ] || mount --bind /run/lab/subids $ids; done
# Podman's locks and caches, which the machine's own Podman has in the same places.
for shared in /dev/shm /var/lib/containers; do [ ! -d $shared ] || mount -t tmpfs -o mode=1777 lab $shared; done
# The lab's crontabs, which no cron reads.
if [ -d /var/spool/cron/crontabs ]; then mount -t tmpfs -o mode=1733 lab /var/spool/cron/crontabs; fi

# Small disks, for the tests that fill one.
for disk in 1 2 3; do
  mkdir -p /run/lab/disks/$disk
  mount -t tmpfs -o size=256m lab /run/lab/disks/$disk
done

while [ "$1" != -- ]; do
  if [ -d "$1" ]; then mount -t tmpfs -o ro lab "$1"; elif [ -e "$1" ]; then mount --bind /dev/null "$1"; fi
  shift
done
shift

mount --bind /run/lab/tmp /tmp
mkdir -p "$project"
mount --bind /run/lab/project "$project"
cd "$project"
touch /run/lab/ready

# Not `exec`: as process 1 this shell also reaps the orphans that tests leave.
export PATH=/run/lab/bin
if [ "$uid" = 0 ]; then "$@"; else unshare --user --map-user="$uid" --map-group="$gid" "$@"; fi
