"""Synthetic stand-ins for the data files of the triage paper."""

from zipfile import ZipFile

from tests.models.snapshots import make_reports

SINGLE_RUN = {"folds": 1, "repeats": 1, "jobs": 1}


def make_csv(with_ids):
    """Return 60 distinct reports, five copies of the first, and five reports assigned to `nobody`."""
    rows = [
        [report["fixer"], f"{report['summary']} {report['description']} {report['key']}"]
        for report in make_reports(60)
    ]
    rows += [rows[0]] * 5
    rows += [["nobody", f"lost report {number}"] for number in range(5)]
    header = ["Asignee", "Description"]  # Misspelled as in the authors' files.
    if with_ids:
        header = ["Bug_ID", *header]
        rows = [[str(number), *row] for number, row in enumerate(rows, 1)]
    return "\n".join(",".join(row) for row in [header, *rows])


def write_data_files(directory):
    """Write valid files for the datasets `gcc` and `mozilla`, and an invalid one for `jdt`."""
    (directory / "saved").mkdir(parents=True)
    with ZipFile(directory / "saved" / "GCC_Data.CSV.zip", "w") as archive:
        archive.writestr("gcc_data.csv", make_csv(with_ids=True))
    (directory / "guo_firefox (1).csv").write_text(make_csv(with_ids=False))
    (directory / "jdt_data.csv").write_text("these,columns\nsay,nothing")
    return directory
