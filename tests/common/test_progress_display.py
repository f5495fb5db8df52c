import sys

from bugmill.common import progress, progress_display


def test_a_log_gets_the_time_left_of_long_steps_only(monkeypatch, capsys):
    clock = iter([0, 0, 0, 20, 80])
    monkeypatch.setattr(progress_display, "monotonic", lambda: next(clock))
    with progress_display.show_progress():
        with progress.track_step("Short"):
            pass
        with progress.track_step("Long", 4) as step:
            step.advance()
    assert capsys.readouterr().err == "Long: 25%, about 0:01:00 left\nLong: done in 80 s\n"


def test_a_terminal_gets_bars_whose_titles_stay_text(monkeypatch, capsys):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    monkeypatch.setenv("TERM", "xterm")
    with progress_display.show_progress(), progress.track_step("[red]Project\x07", 2) as step:
        step.advance()
    assert "[red]Project\ufffd" in capsys.readouterr().err
