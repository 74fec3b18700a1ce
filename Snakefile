# From raw GUI-grounding data to a trained Seg2Click model and a report. See README.md.


include: "rules/common.smk"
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
        GROUNDFLOW.everything,


GROUNDFLOW.adopt_rules()
