import json
import os
import signal
import sys
from pathlib import Path

import pytest
from simulation.stopper import stopped

import rowmill


def test_the_exit_code_says_what_a_signal_left_whenever_it_comes(write):
    rowmill.load(write("a.csv", "n", "1"), "out/")
    words = ["load", write("b.csv", "n", "2", "x"), "out/", "--mode", "append", "--rejects", "r.jsonl", "--json"]
    for nth in range(1, 100):
        code, out, _ = stopped(words, signal.SIGTERM, "publish", nth)
        found = rowmill.read("out/").num_rows, Path("r.jsonl").exists(), json.loads(out)["rows_written"]
        assert (code, *found) in [(130, 1, False, 0), (0, 2, True, 1)]
        if not code:
            break
    assert not code


def test_a_program_gets_its_interrupt_once_the_commit_is_over(write):
    def interrupt(frame, event, _):
        if event == "call" and frame.f_code.co_name == "commit" and "stores" in frame.f_code.co_filename:
            sys.setprofile(None)
            os.kill(os.getpid(), signal.SIGINT)

    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            sys.setprofile(interrupt)
            rowmill.load(write("a.csv", "n", "1"), "db.sqlite")
    finally:
        assert signal.signal(signal.SIGINT, before) is signal.default_int_handler
    assert rowmill.read("db.sqlite").num_rows == 1
