# `snakemake --profile slurm all`. Partition, account, GPUs, memory and time are not set here, but under
# `resources:` in the workflow's config: see `groundflow docs slurm`.
executor: slurm
jobs: 100
local-cores: 2
latency-wait: 60
# One failure must not cost the other experiments their days in the queue.
keep-going: true
rerun-incomplete: true
# Slurm puts a job back in the queue after preemption or a lost node.
slurm-requeue: true
# With sacct, a cancelled job leaves Snakemake waiting.
slurm-status-command: squeue
slurm-init-seconds-before-status-checks: 10
seconds-between-status-checks: 10
slurm-logdir: logs/slurm
