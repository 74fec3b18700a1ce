# A frozen model's second opinion on clicks and labels.


localrules:
    rank_labels,


rule probe:
    """Audit the prober, and have it judge clicks and labels."""
    input:
        results_of("audit_prober", "judge_clicks", "rank_labels"),


use rule job as audit_prober with:
    input:
        needs("audit_prober"),
    output:
        own("audit_prober/{benchmark}"),
        directory("results/audit/{benchmark}"),
    log:
        "logs/audit_prober/{benchmark}.log",
    conda:
        environment(CONFIG.resources.gpu)


use rule job as judge_clicks with:
    input:
        needs("judge_clicks"),
    output:
        own("judge_clicks/{experiment}/{benchmark}"),
        "results/probe/{experiment}/{benchmark}/metrics.json",
        "results/probe/{experiment}/{benchmark}/verdicts.jsonl",
    log:
        "logs/judge_clicks/{experiment}/{benchmark}.log",
    conda:
        environment(CONFIG.resources.gpu)


use rule job as screen_labels with:
    input:
        needs("screen_labels"),
    output:
        own("screen_labels/{source}/{shard}"),
    log:
        "logs/screen_labels/{source}/{shard}.log",
    conda:
        environment(CONFIG.resources.gpu)


use rule job as rank_labels with:
    input:
        needs("rank_labels"),
    output:
        own("rank_labels/{source}"),
        directory("results/labels/{source}"),
    log:
        "logs/rank_labels/{source}.log",
