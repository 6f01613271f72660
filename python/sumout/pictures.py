"""Pictures of posteriors: those of `sumout plot`, which a notebook shows by itself."""

from __future__ import annotations

from pathlib import Path
from typing import Literal, TypeAlias

from sumout import _native
from sumout.errors import InvalidInputError
from sumout.options import FilePath, Guarantee

Kind: TypeAlias = Literal["network", "densities", "region", "intervals"]


class Picture:
    """An SVG picture, with the weakest guarantee of the answers that it shows."""

    def __init__(self, svg: str, kind: Kind, guarantee: Guarantee, method: str, warnings: list[str]) -> None:
        self.svg, self.kind, self.guarantee, self.method, self.warnings = (
            svg,
            kind,
            guarantee,
            method,
            warnings,
        )

    def save(self, path: FilePath) -> None:
        """Replaces a `.svg` file, in one step."""
        if Path(path).suffix.lower() != ".svg":
            raise InvalidInputError(f"{path}: pictures are SVG, so the name must end in .svg", Path(path))
        _native.write_text(path, self.svg)

    def _repr_svg_(self) -> str:
        return self.svg

    def __repr__(self) -> str:
        return f"<sumout.Picture: {self.kind}, {self.guarantee}>"
