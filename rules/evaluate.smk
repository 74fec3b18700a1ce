# Each experiment's clicks on each benchmark, and their scores.


localrules:
    collect_predictions,
    score,


rule evaluate:
    """Score every experiment on every benchmark."""
    input:
        results_of("collect_predictions", "score"),


use rule job as predict with:
    input:
        needs("predict"),
    output:
        own("predict/{experiment}/{benchmark}/{shard}"),
    log:
        "logs/predict/{experiment}/{benchmark}/{shard}.log",
    conda:
        environment(CONFIG.resources.gpu)


# From the shards, or from someone else's file.
use rule job as collect_predictions with:
    input:
        needs("collect_predictions"),
    output:
        own("collect_predictions/{experiment}/{benchmark}"),
        "results/eval/{experiment}/{benchmark}/predictions.jsonl",
    log:
        "logs/collect_predictions/{experiment}/{benchmark}.log",


use rule job as score with:
    input:
        needs("score"),
    output:
        own("score/{experiment}/{benchmark}"),
        "results/eval/{experiment}/{benchmark}/metrics.json",
        "results/eval/{experiment}/{benchmark}/outcomes.jsonl",
    log:
        "logs/score/{experiment}/{benchmark}.log",
