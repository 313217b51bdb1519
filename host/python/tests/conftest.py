"""`tests/run` starts these with the package on the path, and with MinIO in the environment."""

import os
import subprocess
import uuid

import pytest

import onceward


class Place:
    """An empty directory or prefix, with a way to look at it that bypasses onceward."""

    def __init__(self, url):
        self.url = url
        self.is_disk = not url.startswith("s3://")
        self.client = onceward.Client(url)

    def __truediv__(self, name):
        return f"{self.url}/{name}"

    def rclone(self, *arguments, name=""):
        path = (self / name).replace("s3://", "test:")
        return subprocess.run(["rclone", *arguments, path], capture_output=True, check=True).stdout

    def names(self):
        return sorted(self.rclone("lsf", "-R", "--files-only").decode().splitlines())

    def names_beside_receipts(self):
        return [name for name in self.names() if ".onceward-receipts/" not in name]

    def visible(self):
        return [name for name in self.names() if "/." not in f"/{name}"]

    def read(self, name):
        return self.rclone("cat", name=name)

    def download(self, directory):
        if self.is_disk:
            return self.url
        subprocess.run(
            ["rclone", "copy", self.url.replace("s3://", "test:"), directory], check=True
        )
        return str(directory)


@pytest.fixture
def disk(tmp_path):
    (tmp_path / "store").mkdir()
    return Place(str(tmp_path / "store"))


@pytest.fixture
def s3():
    assert os.environ["AWS_ENDPOINT_URL"].startswith("http://127.0.0.1:")
    return Place(f"s3://plain/python-{uuid.uuid4()}")


@pytest.fixture(params=["disk", "s3"])
def place(request):
    return request.getfixturevalue(request.param)
