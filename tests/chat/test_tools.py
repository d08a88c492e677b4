"""Python functions as tools, against transformers' `get_json_schema`."""

from enum import Enum
from pathlib import Path
from typing import Any, Literal

import pytest
from conversations import load, reference, turns
from transformers.utils import get_json_schema

from anytok import TokenizerError
from anytok.chat.tools import read_tools


class Unit(Enum):
    METRES = "m"
    FATHOMS = 6


def tide(port: str, days: int | None = None, unit: Unit = Unit.METRES, kind: Literal["high", "low"] = "high") -> float:
    """Gives the height of the tide.

    It goes by the tables.

    Args:
        port (str): A port, as the almanac
            spells it: in full.

        days: How many (choices: [1, 7])
        unit: The unit.
        kind: Which tide. (Choices: [" high ", "low"])

    Returns:
        The height,
        above the datum.

    Raises:
        KeyError: for a port inland.
    """


class Chart:
    def plot(
        self, at: tuple[float, int], marks: list[dict[str, bool]], a: str | int, b: list[str] | str, c: Any
    ) -> Path:
        """Plots.

        Args:
            at: Where.
            marks: What.
            a: One.
            b: Two.
            c: Three.
        """


def now() -> None:
    """Tells the time."""


@pytest.mark.parametrize("function", [tide, Chart().plot, Chart.plot, now])
def test_a_function_is_described_as_transformers_does(function):
    assert read_tools([function]) == [get_json_schema(function)]
    expected = reference("qwen3").apply_chat_template(turns("a"), [function], tokenize=False)
    assert load("qwen3").chat(turns("a"), [function]).text == expected


def unhinted(port):
    """Args:
    port: A port.
    """


def undescribed(port: str):
    """Tides."""


def custom(port: Path):
    """Args:
    port: A port.
    """


@pytest.mark.parametrize(
    ("function", "cause"),
    [
        (lambda: 0, "no docstring"),
        (unhinted, "port has no type hint"),
        (undescribed, "describe port"),
        (custom, "Path"),
    ],
)
def test_a_function_that_cannot_be_described_is_named(function, cause):
    with pytest.raises(TokenizerError, match=f"{function.__name__}.*{cause}"):
        load("qwen3").chat(turns("a"), [function])
