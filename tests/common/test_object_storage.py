import json
import os
import traceback
from pathlib import Path

import pytest
from pyarrow.fs import FileSelector

from bugmill import BugmillError, FormatError, UsageError, audit, build, evaluate, export, sweep, train
from bugmill.common import object_storage
from bugmill.datasets.synthetic import generate_reports
from bugmill.evaluation.comparison import plots
from tests.loopback import find_free_port
from tests.report_factories import store_reports
from tests.seaweed import BUCKET


@pytest.fixture(scope="module")
def warehouse(tmp_path_factory):
    return store_reports(tmp_path_factory.mktemp("warehouse"), generate_reports(300))


@pytest.fixture
def address(s3, request, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    yield f"s3://{BUCKET}/{request.function.__name__}/my snapshot"
    assert not (tmp_path / "s3:").exists()


def download_objects(s3, address):
    key = address.removeprefix("s3://")
    found = s3.get_file_info(FileSelector(key, recursive=True, allow_not_found=True))
    return {e.path.removeprefix(f"{key}/"): s3.open_input_file(e.path).read() for e in found if e.is_file}


def put_object(s3, address, content):
    with s3.open_output_stream(address.removeprefix("s3://")) as stream:
        stream.write(content)


def read_files(directory):
    files = (file for file in Path(directory).rglob("*") if file.is_file())
    return {file.relative_to(directory).as_posix(): file.read_bytes() for file in files}


def test_an_s3_snapshot_gives_the_same_results_as_a_local_one(s3, address, warehouse, cli, monkeypatch):
    monkeypatch.setattr(plots, "MAX_PLOTTED_VARIANTS", 0)
    built = cli(
        "build", "triage", "-w", warehouse, "--out", address, "--split", "growing", "--folds", 2, "--json"
    )
    trained = cli("train", address, "--out", "s3-side/model", "--model", "reporter", "--fold", 2)
    assert (json.loads(built.stdout)["path"], trained.returncode) == (address, 0)
    build("triage", warehouse, "local", split="growing", folds=2)
    assert download_objects(s3, address) == read_files("local")

    train("local", "local-side/model", model="reporter", fold=2)
    found = {}
    for side, snapshot in {"local-side": "local", "s3-side": address}.items():
        evaluate(f"{side}/model", snapshot, f"{side}/result")
        export(snapshot, f"{side}/export", keep_names=True)
        Path(f"{side}.toml").write_text(f"models = 'recent'\nsnapshots.A = '{snapshot}'")
        sweep_result = sweep(f"{side}.toml", f"{side}/sweep", jobs=1)
        assert (sweep_result.complete, sweep_result.ran) == (True, 2)
        found[side] = [
            read_files(f"{side}/result"),
            read_files(f"{side}/export"),
            sweep_result.comparison.means,
            audit(snapshot),
        ]
    assert found["local-side"] == found["s3-side"]

    texts = [*read_files("s3-side").values(), *download_objects(s3, address).values()]
    texts += [(process.stdout + process.stderr).encode() for process in (built, trained)]
    for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_ENDPOINT_URL"):
        assert not any(os.environ[name].encode() in text for text in texts)


def test_building_again_completes_an_interrupted_upload(s3, address, warehouse, monkeypatch):
    def upload_or_fail(file, path, real_upload=object_storage.upload_file):
        uploaded_names.append(path.name)
        if len(uploaded_names) == 3:
            raise KeyboardInterrupt
        real_upload(file, path)

    uploaded_names = []
    monkeypatch.setattr(object_storage, "upload_file", upload_or_fail)
    with pytest.raises(KeyboardInterrupt):
        build("triage", warehouse, address)
    with pytest.raises(FormatError, match=f"{address} is not a snapshot"):
        train(address, "model", model="recent")
    snapshot = build("triage", warehouse, address)
    assert sorted(uploaded_names[:2] + uploaded_names[3:]) == sorted(download_objects(s3, address))

    put_object(s3, f"{address}/train.parquet", b"changed")
    with pytest.raises(FormatError, match=f"{address}/train.parquet is missing or was changed"):
        train(snapshot.path, "model", model="svm")
    uploaded_names.clear()
    assert len(build("triage", warehouse, address).read("train")) and uploaded_names == ["train.parquet"]


def test_existing_objects_are_not_replaced(s3, address, warehouse):
    put_object(s3, f"{address}/theirs/train.parquet", b"someone's rows")
    build("triage", warehouse, f"{address}/ours")
    before = download_objects(s3, address)
    with pytest.raises(UsageError, match="holds other files"):
        build("triage", warehouse, f"{address}/theirs")
    with pytest.raises(UsageError, match="a different snapshot"):
        build("triage", warehouse, f"{address}/ours", min_fixes=2)
    with pytest.raises(UsageError, match="Only a snapshot"):
        train(f"{address}/ours", f"{address}/model", model="recent")
    with pytest.raises(UsageError, match="Only a snapshot"):
        sweep({"snapshots": f"{address}/ours", "models": "recent"}, f"{address}/sweep")
    with pytest.raises(UsageError, match="Only a snapshot"):
        store_reports(f"{address}/warehouse", [])
    assert download_objects(s3, address) == before


@pytest.mark.parametrize(
    ("url", "variables", "message"),
    [
        ("s3://absent/a", {}, "create it"),
        (f"s3://{BUCKET}/a", {"AWS_SECRET_ACCESS_KEY": "secret-value"}, "AWS_SECRET_ACCESS_KEY"),
        (f"s3://{BUCKET}/a", {"AWS_ACCESS_KEY_ID": "secret-value"}, "AWS_ACCESS_KEY_ID"),
        (f"s3://{BUCKET}/a", {"AWS_ENDPOINT_URL": f"http://127.0.0.1:{find_free_port()}"}, "the connection"),
        (f"s3://me:secret-value@{BUCKET}/a", {}, "must look like"),
        (f"s3://me:secret-value/more@{BUCKET}/a", {}, "must look like"),
        (f"s3://{BUCKET}/a?secret=secret-value", {}, "must look like"),
        ("s3://", {}, "must look like"),
    ],
)
def test_a_failure_names_its_cause_and_no_secret(address, monkeypatch, url, variables, message):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    with pytest.raises(BugmillError, match=message) as raised:
        build("triage", "no warehouse is read", url)
    assert "secret-value" not in "".join(traceback.format_exception(raised.value))
