# Snakemake reads this before a --configfile, so here a mistyped one can end in one line and not in a traceback.
# A setting that you add here applies to every run, and overrides `--profile slurm`.
__use_yte__: true
__definitions__:
  - from groundflow.cluster.adapter.command_line import check_config_files, hide_file_system_notice
  - check_config_files()
  - hide_file_system_notice()
