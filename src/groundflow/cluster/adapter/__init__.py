"""All use of Snakemake's internals and of its Slurm plugin's. tests/workflow/test_adapter.py checks each assumption."""
