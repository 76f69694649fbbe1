import pytest

from pat_tui.agent.prompting import Prompts, bundled_templates, check_prompts, prompts_hash
from pat_tui.agent.tools.calls import ALL_TOOLS
from pat_tui.catalog.prompts import load_prompts
from pat_tui.domain.errors import BadInput
from tests.support.stored_run import run_spec


def load(folder, files):
    for name, text in files.items():
        (folder / name).write_bytes(text.encode())
    spec = run_spec().model_copy(update={"prompts": load_prompts(folder, bundled_templates())})
    check_prompts(spec)
    return spec


def test_a_copy_of_the_bundled_prompts_is_the_same_experiment(tmp_path):
    saved = {
        f"{name.title()}.jinja": "\ufeff" + text.replace("\n", "\r\n")
        for name, text in bundled_templates().items()
    }
    assert load(tmp_path, saved | {"README.md": "Mine."}).prompts == {}
    assert prompts_hash({"task": "x"}) != prompts_hash({})


@pytest.mark.parametrize("native", [True, False])
def test_an_own_system_prompt_reaches_every_model(tmp_path, native):
    prompts = Prompts(load(tmp_path, {"system.txt": "You have {{ peers }}."}), native_tools=native)
    system = prompts.opening[0].content
    assert system.startswith("You have 1.")
    assert ("JSON action" in system) != native


@pytest.mark.parametrize(
    ("files", "words"),
    [
        ({}, "holds no prompt"),
        ({"sytem.jinja": "x"}, "Did you mean system"),
        ({"task.md": "x", "task.txt": "y"}, "two prompts named task"),
        ({"moved.jinja": "a\n{{ teem }}"}, "moved, line 2: 'teem' is undefined"),
        ({"tools.jinja": "{{ tol }}"}, "tools, line 1: 'tol' is undefined"),
        ({"summary.jinja": "a\n\n{% if %}"}, "summary, line 3"),
        ({"task.jinja": "{{ paths.__class__ }}"}, "unsafe"),
    ],
)
def test_a_faulty_prompt_is_refused_before_the_run(tmp_path, files, words):
    with pytest.raises(BadInput, match=words):
        load(tmp_path, files)


@pytest.mark.parametrize(
    "template",
    [
        '{% if tool == "shell" %}Mine.{% endif %}',
        '{% if tool == "shell" %}Mine.{% else %}Read one post.{% endif %}',
        '{{ {"shell": "Mine.", "write_file": "", "submit": "", "forum_post": "",'
        ' "forum_list": "", "forum_read": ""}[tool] }}',
    ],
)
def test_a_tool_that_an_own_template_does_not_describe_gets_pats_description(tmp_path, template):
    own = Prompts(load(tmp_path, {"tools.jinja": template}), native_tools=True)
    bundled = Prompts(run_spec(), native_tools=True)
    assert own.description(ALL_TOOLS[0]) == "Mine."
    new_tools = [tool for tool in ALL_TOOLS if tool.since > 1]
    assert list(map(own.description, new_tools)) == list(map(bundled.description, new_tools))
