# From raw GUI-grounding data to a trained Seg2Click model and a report. See README.md.

from snakemake.utils import min_version

min_version("9.27")


include: "rules/common.smk"
include: "rules/job.smk"
include: "rules/data.smk"
include: "rules/prefeatures.smk"
include: "rules/train.smk"
include: "rules/evaluate.smk"
include: "rules/probe.smk"
include: "rules/report.smk"


rule all:
    """Everything that the config asks for."""
    default_target: True
    input:
        results_of(*{job.stage for job in PLAN.values()}),


onstart:
    start_run()


onerror:
    repeat_failures()
