import threading

from tfds_catsdogs.base import heartbeat
from tfds_catsdogs.base.messages import progress


def test_a_pipe_hears_what_is_being_done(monkeypatch):
    lines, heard = [], threading.Semaphore(0)

    class Pipe:
        def isatty(self):
            return False

        def write(self, line):
            lines.append(line.rpartition(" (")[0])
            heard.release()

    def wait_for(text):
        while text not in lines:
            assert heard.acquire(timeout=30)

    monkeypatch.setattr("sys.stderr", Pipe())
    monkeypatch.setattr(heartbeat, "_SECONDS", 0.01)
    with heartbeat.beating():
        heartbeat.doing("Waiting")
        wait_for("Waiting")
        for number in progress(range(2), "Checking", 2, "images"):
            wait_for(f"Checking: {number} of 2")
    assert list(dict.fromkeys(lines))[-2:] == ["Checking: 0 of 2", "Checking: 1 of 2"]
