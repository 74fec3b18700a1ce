"""Run one job of the plan. Every rule calls this."""

import argparse
from pathlib import Path

from groundflow.plan.causes import Causes
from groundflow.plan.job import JOBS
from groundflow.plan.jobs import plan
from groundflow.plan.keys import Keys
from groundflow.plan.preemption import requeue_if_preempted
from groundflow.plan.resources import allot
from groundflow.plan.run import run_job
from groundflow.plan.snapshot import relinks, shared

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--links", type=Path, nargs="+", help="the rule's outputs, the job's own link first")
parser.add_argument("--files", nargs="+", help="the file of the result that each of those names")
parser.add_argument("--threads", type=int)
args = parser.parse_args()

config, listings, on_cluster = shared()
job = plan(config)[args.links[0].relative_to(JOBS).as_posix()]
causes = Causes(job.log)
causes.clear()
with causes.recorded(when_stopped=requeue_if_preempted):
    allotment = allot(job, config.resources, args.threads, relink=relinks(job.name), on_cluster=on_cluster)
    run_job(job, Keys(listings), allotment, dict(zip(args.links, args.files, strict=True)))
