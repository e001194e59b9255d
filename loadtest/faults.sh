#!/bin/sh
# Runs the fault suite of tests/gateway/cluster/faults; see docs/guarantees.md.
#
#   loadtest/faults.sh                3 gateways, 1,000,000 jobs and 18 faults in each of 12 rounds
#   loadtest/faults.sh pgbouncer      one round through PgBouncer 1.21+ (on PATH, or in PGBOUNCER)
#
# FAULTS_JOBS and FAULTS_ROUNDS size the long run. FAULTS_SEED picks other faults and jobs.
# It builds in release mode, unless ONEGATE_BIN names the gateway to test.
set -eu
profile=release
if [ -n "${ONEGATE_BIN:-}" ]; then
  TESTED_BINARY=$(realpath "$ONEGATE_BIN")
  export TESTED_BINARY
  profile=test
fi
case "${1:-long_run}" in
  long_run | pgbouncer) ;;
  *) echo "usage: $0 [pgbouncer]" >&2; exit 2 ;;
esac
cd "$(dirname "$0")/.."
exec cargo test --profile $profile --test gateway -- --ignored --nocapture "cluster::faults::${1:-long_run}"
