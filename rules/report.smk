# One page and one table for the whole config.


rule report:
    """Write the report, and all that it shows."""
    input:
        results_of("write_report"),


use rule job as write_report with:
    input:
        needs("write_report"),
    output:
        own("write_report"),
        report("results/report.html", category="Results"),
        report("results/summary.csv", category="Results"),
    log:
        "logs/write_report.log",
