# A local Airflow with the DAGs loaded. `airflow standalone` would serve task logs on every network interface.
# Each service gets a process group of its own: if Ctrl-C reaches the scheduler's workers, it waits for them for ever.
AIRFLOW_DIR ?= .airflow
AIRFLOW_PORT ?= 8080
AIRFLOW_URL := http://127.0.0.1:$(AIRFLOW_PORT)

.PHONY: airflow
airflow: export AIRFLOW_HOME = $(abspath $(AIRFLOW_DIR))
airflow: export AIRFLOW__CORE__DAGS_FOLDER = $(CURDIR)/dags
airflow: export AIRFLOW__CORE__LOAD_EXAMPLES = false
airflow: export AIRFLOW__CORE__PARALLELISM = 4
airflow: export AIRFLOW__CORE__HOSTNAME_CALLABLE = socket.gethostname
airflow: export AIRFLOW__CORE__EXECUTION_API_SERVER_URL = $(AIRFLOW_URL)/execution/
airflow: export AIRFLOW__API__BASE_URL = $(AIRFLOW_URL)
airflow: export AIRFLOW__DAG_PROCESSOR__PARSING_PROCESSES = 1
airflow: export AIRFLOW__DAG_PROCESSOR__MIN_FILE_PROCESS_INTERVAL = 300
airflow: export AIRFLOW__METRICS__OTEL_ON = false
airflow: export AIRFLOW__METRICS__STATSD_ON = false
airflow: export AIRFLOW__TRACES__OTEL_ON = false
airflow: export no_proxy := 127.0.0.1,$(or $(no_proxy),$(NO_PROXY))
airflow: java install-dev  ## Start Airflow on loopback with the DAGs loaded; AIRFLOW_PORT=8080
	@python -c 'import socket; socket.create_server(("127.0.0.1", $(AIRFLOW_PORT)))' 2>/dev/null || { \
	  echo "Port $(AIRFLOW_PORT) is taken. Choose another, as in: make airflow AIRFLOW_PORT=8081" >&2; exit 1; }
	@mkdir -p -m 700 "$$AIRFLOW_HOME"
	@echo "Starting Airflow. Its log is $(AIRFLOW_DIR)/services.log."
	@log="$$AIRFLOW_HOME/services.log"; \
	stop() { echo "Airflow has stopped:"; tail -n 20 "$$log"; exit 1; } >&2; \
	{ airflow db migrate && honspark dags; } >"$$log" 2>&1 || stop; \
	end() { \
	  kill $$services; for _ in {1..15}; do [[ $$(jobs -pr) ]] && sleep 1; done; \
	  for group in $$services; do kill -KILL -- -$$group; done; true; } 2>/dev/null; \
	set -m; exec </dev/null; \
	airflow api-server --host 127.0.0.1 --port $(AIRFLOW_PORT) >>"$$log" 2>&1 & \
	airflow scheduler --skip-serve-logs >>"$$log" 2>&1 & \
	airflow dag-processor >>"$$log" 2>&1 & \
	set +m; services=$$(jobs -p); trap end EXIT; trap 'exit 0' INT TERM HUP; \
	all_run() { (($$(jobs -pr | wc -l) == 3)); }; \
	until (exec 3<>/dev/tcp/127.0.0.1/$(AIRFLOW_PORT)) 2>/dev/null; do all_run || stop; sleep 1; done; \
	echo "Airflow is at $(AIRFLOW_URL). Ctrl-C stops it."; \
	echo "Log in as admin, with the password in $(AIRFLOW_DIR)/simple_auth_manager_passwords.json.generated."; \
	while all_run; do sleep 1; done; stop
