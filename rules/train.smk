# Models: fetched from the Hub, or trained here.


localrules:
    fetch_model,


rule train:
    """Train every experiment that has a backbone."""
    input:
        results_of("train_model"),


# On the submitting host, because compute nodes may have no internet.
use rule job as fetch_model with:
    input:
        needs("fetch_model"),
    output:
        own("fetch_model/{model}"),
    log:
        "logs/fetch_model/{model}.log",


use rule job as train_model with:
    input:
        needs("train_model"),
    output:
        own("train_model/{experiment}"),
        directory("results/models/{experiment}"),
    log:
        "logs/train_model/{experiment}.log",
    conda:
        environment(CONFIG.resources.training)
