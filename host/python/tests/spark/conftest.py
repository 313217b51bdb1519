import os
import sys

import pytest
from pyspark.sql import SparkSession

SETTINGS = """
spark.ui.enabled false
spark.ui.showConsoleProgress false
spark.driver.host 127.0.0.1
spark.driver.bindAddress 127.0.0.1
spark.sql.session.timeZone UTC
spark.sql.shuffle.partitions 2
spark.driver.extraJavaOptions -XX:TieredStopAtLevel=1 -XX:+UseSerialGC
spark.executor.extraJavaOptions -XX:TieredStopAtLevel=1 -XX:+UseSerialGC
"""


@pytest.fixture(scope="session", autouse=True)
def spark_settings(tmp_path_factory):
    """Everything binds to loopback, and stays in a temporary directory."""
    directory = tmp_path_factory.mktemp("spark")
    (directory / "spark-defaults.conf").write_text(f"{SETTINGS}spark.sql.warehouse.dir {directory}")
    os.environ.update(SPARK_CONF_DIR=str(directory), SPARK_LOCAL_DIRS=str(directory))
    os.environ.update(SPARK_LOCAL_IP="127.0.0.1", SPARK_LOCAL_HOSTNAME="localhost")
    os.environ.update(PYSPARK_PYTHON=sys.executable)


@pytest.fixture(scope="session")
def spark(spark_settings):
    session = SparkSession.builder.master("local[2]").getOrCreate()
    yield session
    session.stop()
