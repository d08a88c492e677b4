"""Importing this makes the process kill itself between the two files of one shard, unless one has done so already."""

import os
import signal

from anytok.corpus.writing.folder import Draft

publish = Draft.publish


def publish_or_die(draft, recorded):
    if draft.name == os.environ["DIE_AT"] and not os.path.exists(os.environ["DIED"]):
        open(os.environ["DIED"], "x").close()
        os.kill(os.getpid(), signal.SIGKILL)
    publish(draft, recorded)


Draft.publish = publish_or_die
