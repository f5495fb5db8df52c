import threading

from bugmill.serving import reloading


def test_previous_value_is_returned_while_a_reload_is_slow_or_fails(tmp_path, monkeypatch):
    monkeypatch.setattr(reloading, "RETRY_DELAY_SECONDS", 0)
    file, may_reload = tmp_path / "number", threading.Event()

    def load_number(previous):
        assert previous is None or may_reload.wait(30)
        return int(file.read_text())

    file.write_text("1")
    number = reloading.ReloadingValue([file], load_number)
    file.write_text("22")
    monkeypatch.setattr(reloading, "RELOAD_TIMEOUT_SECONDS", 0.01)
    assert number.get() == 1
    may_reload.set()
    number._reload_thread.join()
    assert number.get() == 22
    monkeypatch.setattr(reloading, "RELOAD_TIMEOUT_SECONDS", 30)
    file.write_text("three")
    assert number.get() == 22 and "three" in number.error_message
    file.write_text("4444")
    assert (number.get(), number.error_message) == (4444, None)
