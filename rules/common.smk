# How to read groundflow's rules:
#
#   shell    calls a function of the groundflow package. It gets the named inputs and params, and a folder `out`.
#   input    is in the job's key by its bytes. An `ancient` one is needed, but is not in the key.
#   params   are in the key by their values.
#   output   links into the stored result. The first is its whole folder, and the job's log is logs/<the same>.log.
#
# A function takes the wildcards `w`, which also hold the checked config as `w.config`. The longer ones are in
# groundflow/plan/inputs/. Threads, Slurm resources and the conda environment follow from `on` and the config.

from groundflow.cluster.adapter.rules import LibraryCall
from groundflow.cluster.adapter.workflow import Groundflow
from groundflow.plan import inputs
from groundflow.plan.arguments import THREADS

GROUNDFLOW = Groundflow(workflow)
