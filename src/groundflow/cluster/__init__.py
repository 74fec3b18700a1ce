"""Running jobs: resources, launching ranks, failures, and the adapter to Snakemake."""
