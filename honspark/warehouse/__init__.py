"""Parquet tables that grow one committed run at a time, and read-only SQL over them."""

from honspark.warehouse.run import Run
from honspark.warehouse.staging import StagedPart, Staging, compute_cache_key
from honspark.warehouse.warehouse import Warehouse

__all__ = ["Run", "StagedPart", "Staging", "Warehouse", "compute_cache_key"]
