"""The DuckDB store of everything harvested or imported."""

from bugmill.warehouse.database import Warehouse
from bugmill.warehouse.writer import Cursor, WriteCounts, Writer

__all__ = ["Cursor", "Warehouse", "WriteCounts", "Writer"]
