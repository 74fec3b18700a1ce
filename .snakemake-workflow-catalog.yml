usage:
  mandatory-flags:
    desc: groundflow must be installed beside Snakemake, with `pip install .` in a clone.
    flags: ""
  software-stack-deployment:
    conda: true
    apptainer: false
    apptainer+conda: false
  report: true
