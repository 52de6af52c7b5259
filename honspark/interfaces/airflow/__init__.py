"""The parts of the DAGs in dags/. Airflow parses those often, so slow imports are deferred until a task runs."""
