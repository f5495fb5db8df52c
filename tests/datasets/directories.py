"""Reads whole directories, to compare or search them."""

import pyarrow.parquet as pq


def read_files(directory):
    return {file.relative_to(directory): file.read_bytes() for file in directory.rglob("*") if file.is_file()}


def read_export_text(directory):
    return "".join(
        str(pq.read_table(file).to_pylist()) if file.suffix == ".parquet" else file.read_text()
        for file in directory.rglob("*.*")
    )
