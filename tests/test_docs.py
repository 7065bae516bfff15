import re
import runpy
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


def test_the_settings_page_is_current():
    page = runpy.run_path(str(ROOT / "tools/write_settings_page.py"))["page"]()
    assert (ROOT / "docs/settings.md").read_text() == page, "run tools/write_settings_page.py > docs/settings.md"


@pytest.mark.parametrize(
    "page",
    [
        "README.md",
        *(f"docs/{name}.md" for name in ("robots", "simulation", "reflexes", "schema", "bags", "dynamic_schema")),
    ],
)
def test_a_pages_python_runs(page):
    [code] = re.findall(r"```python\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)
    names = {}
    exec(code, names)
    assert names["robot"].name == "arm"


def test_the_lift_example_is_refused_once_stopped(capsys):
    runpy.run_path(str(ROOT / "examples/lift.py"))
    assert "Refused: the robot is stopped" in capsys.readouterr().out
