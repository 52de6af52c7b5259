"""The command line, the review desk, HTML reports and the Airflow tasks."""
