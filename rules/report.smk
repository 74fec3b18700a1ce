# One page and one table for the whole config.


rule report:
    """Write the report, and all that it shows."""
    input:
        GROUNDFLOW.each("results/report.html"),


rule write_report:
    """Reads the result of every other job."""
    input:
        results=inputs.report.results,
    output:
        directory("results/jobs/write_report"),
        report("results/report.html", category="Results"),
        report("results/summary.csv", category="Results"),
    params:
        workers=THREADS,
    shell:
        LibraryCall("report.page:write_report", on="cores", reads_refusals=True)
