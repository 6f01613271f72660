"""The line that long work shows on standard error."""

import sys
import time
from collections.abc import Callable

BAR_WIDTH = 30


class Display:
    """Made once some work has run for a while, with the option `progress`."""

    def __init__(self, setting: bool | Callable[[str, float], object] | None) -> None:
        if setting is None:
            setting = "ipykernel" in sys.modules or bool(sys.stderr and sys.stderr.isatty())
        self.setting, self.line, self.started = setting, "", time.monotonic()

    def show(self, phase: str, share: float, standing: str | None = None) -> None:
        if callable(self.setting):
            self.setting(phase, share)
        elif self.setting:
            bar = f"[{'=' * round(share * BAR_WIDTH):{BAR_WIDTH}}] {share:4.0%}"
            self.draw(f"{phase:12} {standing or bar}  {time.monotonic() - self.started:.0f} s")

    def close(self) -> None:
        if self.line:
            self.draw("")
            print(end="\r", file=sys.stderr, flush=True)

    def draw(self, line: str) -> None:
        if line != self.line:
            print(end=f"\r{line:{len(self.line)}}", file=sys.stderr, flush=True)
            self.line = line
