# What the rules of all stages share. Each names its job and its outputs, and takes the rest from here.


wildcard_constraints:
    screens="[^/]+",
    source="[^/]+",
    benchmark="[^/]+",
    experiment="[^/]+",
    model="[^/]+",
    shard=r"\d+",


rule job:
    input:
        needs("job"),
    output:
        own("job"),
    log:
        "logs/job.log",
    conda:
        "../envs/cpu.yaml"
    threads: threads
    resources:
        **{name: resource(name) for name in SlurmResources._fields},
    params:
        python=python(),
        script=ROOT / "workflow" / "scripts" / "run_job.py",
        files=files_named_by,
    # With `exec`, no shell stands between the job and a SIGTERM. Progress goes to the log and to the terminal.
    shell:
        "exec {params.python:q} {params.script:q} --links {output:q} --files {params.files:q} --threads {threads} "
        "> >(trap '' INT TERM; exec tee -a {log:q} >&2) 2>&1"
