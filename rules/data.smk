# From raw annotations and screenshots to verified samples and examples.


localrules:
    index,


rule data:
    """Convert, index and verify every source and benchmark."""
    input:
        results_of("generate_screens", "convert", "index", "verify_source", "read_benchmark", "find_leaks"),


use rule job as generate_screens with:
    input:
        needs("generate_screens"),
    output:
        own("generate_screens/{screens}"),
        directory("results/screens/{screens}"),
    log:
        "logs/generate_screens/{screens}.log",


use rule job as convert with:
    input:
        needs("convert"),
    output:
        own("convert/{source}"),
        "results/data/{source}/records.jsonl",
    log:
        "logs/convert/{source}.log",


# Also checks the count against `expected_records`.
use rule job as index with:
    input:
        needs("index"),
    output:
        own("index/{source}"),
        "results/data/{source}/records.jsonl.idx",
    log:
        "logs/index/{source}.log",


use rule job as verify_images with:
    input:
        needs("verify_images"),
    output:
        own("verify_images/{source}/{shard}"),
    log:
        "logs/verify_images/{source}/{shard}.log",


# Sets bad records aside, and stops the run if there are too many.
use rule job as verify_source with:
    input:
        needs("verify_source"),
    output:
        own("verify_source/{source}"),
        "results/data/{source}/rejected.jsonl",
        "results/data/{source}/summary.json",
        "results/data/{source}/audit.json",
    log:
        "logs/verify_source/{source}.log",


use rule job as read_benchmark with:
    input:
        needs("read_benchmark"),
    output:
        own("read_benchmark/{benchmark}"),
    log:
        "logs/read_benchmark/{benchmark}.log",


# Finds the benchmark's screenshots in the training data.
use rule job as find_leaks with:
    input:
        needs("find_leaks"),
    output:
        own("find_leaks/{benchmark}/{source}"),
    log:
        "logs/find_leaks/{benchmark}/{source}.log",
