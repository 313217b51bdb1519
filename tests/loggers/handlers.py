"""Logs each line of its input with one of Python's rotating handlers: `size` or `time`."""

import logging
import sys
from logging.handlers import RotatingFileHandler, TimedRotatingFileHandler

handler = (
    RotatingFileHandler("logs/app.log", maxBytes=50_000, backupCount=1000)
    if sys.argv[1] == "size"
    else TimedRotatingFileHandler("logs/app.log", when="S")
)
logging.basicConfig(level=logging.INFO, format="%(message)s", handlers=[handler])
for line in sys.stdin:
    logging.getLogger("shop").info(line.removesuffix("\n"))
