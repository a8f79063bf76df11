# shellcheck shell=bash
# Functions that the cluster's scripts share.

say() { echo "cluster: $*" >&2; }

die() {
	say "$@"
	exit 1
}

# await SECONDS COMMAND...: repeats COMMAND until it succeeds.
await() {
	local deadline=$((SECONDS + $1)) output
	shift
	until output=$("$@" 2>&1); do
		[ $SECONDS -lt $deadline ] || die "gave up waiting for: $*: $output"
		sleep 1
	done
}
