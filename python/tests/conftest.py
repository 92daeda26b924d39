from collections.abc import Iterator

import pytest
import torch


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--thorough", action="store_true", help="run every OpInfo sample")


@pytest.fixture(autouse=True)
def fresh_start() -> Iterator[None]:
    """PyTorch would run a function uncompiled once it has been compiled too often."""
    torch.compiler.reset()
    torch.manual_seed(0)
    with torch._dynamo.config.patch(fail_on_recompile_limit_hit=True):
        yield
