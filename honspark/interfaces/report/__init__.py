"""HTML reports on a site or a run. The desk shows the same templates live."""

from honspark.interfaces.report.files import write_run_report, write_site_report, write_site_reports

__all__ = ["write_run_report", "write_site_report", "write_site_reports"]
