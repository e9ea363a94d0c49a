"""Writes the record from a thread: a stuck disk holds up no step, and a stuck loop still has a heartbeat."""

import dataclasses
import json
import logging
import os
import threading
import time
import uuid
from pathlib import Path
from typing import Callable

from .record import HEARTBEAT_SECONDS, SPOOL, SPOOL_VARIABLE, Training


class Publisher:
    def __init__(self, record: Callable[[], Training]) -> None:
        self._record = record
        self._path = Path(os.environ.get(SPOOL_VARIABLE) or SPOOL).absolute() / f"{uuid.uuid4().hex}.json"
        self._ended = threading.Event()
        self._has_complained = False
        self._thread = threading.Thread(target=self._run, name="ampnode-watcher", daemon=True)
        self._thread.start()

    def end(self, patience: float) -> None:
        self._ended.set()
        self._thread.join(patience)

    def _run(self) -> None:
        self._publish()
        while not self._ended.wait(HEARTBEAT_SECONDS):
            self._publish()
        self._publish(ended=time.time())

    def _publish(self, **last_words: float) -> None:
        record = {**dataclasses.asdict(self._record()), "updated": time.time(), **last_words}
        draft = self._path.with_name(f".{uuid.uuid4().hex}.part")
        try:
            try:
                with draft.open("x", encoding="utf-8") as file:
                    os.fchmod(file.fileno(), 0o644)  # the exporter is another user, whatever the job's umask
                    file.write(json.dumps(record))
                os.replace(draft, self._path)
            finally:
                draft.unlink(missing_ok=True)
        except OSError as error:
            if not self._has_complained:
                self._has_complained = True
                logging.getLogger(__package__).warning(
                    "ampnode cannot publish into %s (%s), and keeps trying. %s names another folder",
                    self._path.parent,
                    error.strerror,
                    SPOOL_VARIABLE,
                )
