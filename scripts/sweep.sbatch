#!/usr/bin/env bash
# Runs one sweep as a Slurm job array, a shard to a job.
#
#   sbatch --array=1-4 --gpus=1 --time=12:00:00 scripts/sweep.sbatch OUT TASK... [pat sweep's options]
#   pat report OUT
#
# Submitting it again continues every shard that is unfinished. To repeat only some, say how many
# there are in all: SHARDS=4 sbatch --array=3 ...
# PAT names the command if it is not on the PATH. The nodes must share OUT.
#
#SBATCH --job-name=pat
#SBATCH --nodes=1
#SBATCH --requeue
#SBATCH --signal=B:TERM@60
set -euo pipefail

if [ $# -lt 2 ] || [ -z "${SLURM_ARRAY_TASK_ID:-}" ]; then
  echo "usage: sbatch --array=1-N sweep.sbatch OUT TASK... [pat sweep's options]" >&2
  exit 2
fi
if [ -z "${SHARDS:-}" ] && [ "$SLURM_ARRAY_TASK_MIN-$SLURM_ARRAY_TASK_MAX" != "1-$SLURM_ARRAY_TASK_COUNT" ]; then
  echo "error: shards count from 1. Use --array=1-N, or set SHARDS=N to repeat some of them." >&2
  exit 2
fi

out=$1
shift
# With exec, the signal before the time limit reaches pat, which then stops resumably.
exec "${PAT:-pat}" sweep "$@" --headless --out "$out/shard-$SLURM_ARRAY_TASK_ID" \
  --shard "$SLURM_ARRAY_TASK_ID/${SHARDS:-$SLURM_ARRAY_TASK_COUNT}"
