from bugmill.warehouse import Warehouse, batch


def test_batch_schemas_match_the_tables(tmp_path):
    with Warehouse(tmp_path).open_writer() as writer, writer.transaction() as connection:
        for table in "reports comments changes links people terms overrides payloads cursors".split():
            relation = connection.table(table)
            expected = list(zip(relation.columns, relation.types, strict=True))
            assert [
                (name, connection.dtype(sql_type)) for name, sql_type in batch._SCHEMAS[table].items()
            ] == expected
