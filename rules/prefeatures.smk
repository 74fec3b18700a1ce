# The output of a backbone's frozen part, computed once and checked before training.


localrules:
    write_manifest,


rule prefeatures:
    """Extract and validate every experiment's prefeatures."""
    input:
        results_of("write_manifest", "validate_prefeatures"),


# Applies the length limit, `max_targets`, label screening and the validation split.
use rule job as select_records with:
    input:
        needs("select_records"),
    output:
        own("select_records/{experiment}"),
    log:
        "logs/select_records/{experiment}.log",


use rule job as extract_vision with:
    input:
        needs("extract_vision"),
    output:
        own("extract_vision/{experiment}/{shard}"),
    log:
        "logs/extract_vision/{experiment}/{shard}.log",
    conda:
        environment(CONFIG.resources.gpu)


use rule job as extract_language with:
    input:
        needs("extract_language"),
    output:
        own("extract_language/{experiment}/{shard}"),
    log:
        "logs/extract_language/{experiment}/{shard}.log",
    conda:
        environment(CONFIG.resources.gpu)


use rule job as write_manifest with:
    input:
        needs("write_manifest"),
    output:
        own("write_manifest/{experiment}"),
        directory("results/prefeatures/{experiment}"),
    log:
        "logs/write_manifest/{experiment}.log",


use rule job as validate_prefeatures with:
    input:
        needs("validate_prefeatures"),
    output:
        own("validate_prefeatures/{experiment}"),
        "results/validation/{experiment}.json",
    log:
        "logs/validate_prefeatures/{experiment}.log",
    params:
        files=[".", "validation.json"],
