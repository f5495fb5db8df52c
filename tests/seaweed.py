"""A real S3-compatible server, SeaweedFS, on the loopback interface."""

import json
import subprocess
from contextlib import contextmanager, suppress
from secrets import token_hex

from pyarrow.fs import S3FileSystem

from tests.loopback import find_free_port, wait_until

BUCKET = "datasets"
_PORTS = [f"-{part}.port{kind}" for part in ("master", "volume", "filer", "s3") for kind in ("", ".grpc")]


@contextmanager
def start_seaweed(program, directory):
    """Yield the environment that reaches a new server, which has the empty bucket `BUCKET`, and a client."""
    key, secret = token_hex(10).upper(), token_hex(20)
    user = {"name": "test", "credentials": [{"accessKey": key, "secretKey": secret}], "actions": ["Admin"]}
    (directory / "users.json").write_text(json.dumps({"identities": [user]}))
    ports = {option: find_free_port() for option in _PORTS}
    command = [
        *(program, "server", "-s3", "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false"),
        *("-dir=.", "-s3.config=users.json", "-s3.port.iceberg=0", "-s3.localSocket=s3.sock"),
        *("-filer.localSocket=filer.sock", "-master.electionTimeout=1s", "-volume.minFreeSpace=10MiB"),
        *("-master.volumeSizeLimitMB=64", "-volume.max=32"),
        *(f"{option}={port}" for option, port in ports.items()),
    ]
    env = {
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{ports['-s3.port']}",
        "AWS_ACCESS_KEY_ID": key,
        "AWS_SECRET_ACCESS_KEY": secret,
    }
    with (directory / "log").open("w") as log:
        server = subprocess.Popen(
            command, cwd=directory, env={"HOME": str(directory)}, stdout=log, stderr=log
        )
    try:
        connection_options = {"endpoint_override": env["AWS_ENDPOINT_URL"], "region": "us-east-1"}
        client = S3FileSystem(
            access_key=key, secret_key=secret, allow_bucket_creation=True, **connection_options
        )
        wait_until(lambda: _accepts_uploads(client), server, directory / "log")
        yield env, client
    finally:
        server.kill()
        server.wait()


def _accepts_uploads(client):
    with suppress(OSError):
        client.create_dir(BUCKET)
        with client.open_output_stream(f"{BUCKET}/ready") as stream:
            stream.write(b"yes")
        return True
    return False
