"""A streaming query on two executor processes, whose tasks fail and whose driver dies on cue.

driver.py SOURCE OUTPUT CHECKPOINT MOMENT BATCH
"""

import os
import signal
import sys

from pyspark import TaskContext
from pyspark.sql import SparkSession

import onceward
from onceward.spark import OncewardDataSource, _QueryWriter

source, output, checkpoint, moment, doomed = sys.argv[1:]
session = os.getsid(0)


def die():
    """The driver, its JVM, the executors and all Python workers, this one last."""
    for pid in sorted(
        map(int, filter(str.isdigit, os.listdir("/proc"))), key=lambda pid: pid == os.getpid()
    ):
        try:
            if os.getsid(pid) == session:
                os.kill(pid, signal.SIGKILL)
        except ProcessLookupError:
            pass


class Writer(_QueryWriter):
    def write(self, iterator):
        message, task = super().write(iterator), TaskContext.get()
        with open(f"{checkpoint}.executors", "a") as log:
            print(os.environ["SPARK_EXECUTOR_DIRS"], file=log)
        if task.attemptNumber() == 0 and task.partitionId() == 0:
            raise RuntimeError("a task is lost, with its files sealed")
        return message

    def commit(self, messages, batchId):
        now = moment if batchId == int(doomed) else None
        if now == "before":
            die()
        if now == "during":
            # A target that is taken stops the commit after its record, with only some files published.
            client, blocked = self.settings.client, messages[-1].files[-1]
            with client.open(blocked.target) as file:
                file.write(b"in the way")
            try:
                super().commit(messages, batchId)
            except onceward.ConflictError:
                with open(f"{checkpoint}.blocked", "w") as note:
                    note.write(blocked.target.rpartition("/out/")[2].removeprefix("out/"))
                die()
        super().commit(messages, batchId)
        if now == "after":
            die()


class Source(OncewardDataSource):
    @classmethod
    def name(cls):
        return "doomed"

    def streamWriter(self, schema, overwrite):
        return Writer(super().streamWriter(schema, overwrite).settings)


spark = SparkSession.builder.master("local-cluster[2,1,1024]").getOrCreate()
spark.dataSource.register(Source)
while spark.sparkContext._jsc.sc().getExecutorMemoryStatus().size() < 3:
    signal.sigtimedwait([], 0.1)
rows = spark.readStream.option("maxFilesPerTrigger", 2).text(source)
# Which row goes to which task differs from run to run, so a replayed batch has other files.
rows = rows.selectExpr("bigint(value) id", "bigint(value) % 3 key")
rows = rows.repartition(3, (rows.id * os.getpid()) % 101)
writer = rows.writeStream.format("doomed").option("partitionBy", "key").trigger(availableNow=True)
writer.option("checkpointLocation", checkpoint).start(output).awaitTermination()
