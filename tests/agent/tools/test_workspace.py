"""The shell and the tools for files do what was asked, or say why not."""

from tests.support.scripted import call, shell, steps, submit


def results(lab, serve, *replies):
    lab.run(serve(steps(*replies)), agents=1, turns=len(replies))
    return lab.results()


def test_an_argument_that_a_tool_lacks_is_refused_unless_it_is_null(lab, serve):
    *refusals, kept = results(
        lab,
        serve,
        shell("echo 1 > answer", cwd="/tmp"),
        call("write_file", path="answer", content="2", append=True),
        call("submit", path="other"),
        shell("cat answer", cwd=None),
    )
    assert refusals == [
        "Error: Nothing was run: shell takes only command, timeout, and you gave cwd.",
        "Error: Nothing was run: write_file takes only path, content, and you gave append.",
        "Error: Nothing was run: submit takes no arguments, and you gave path.",
    ]
    assert (kept, lab.rows("SELECT * FROM submissions")) == ("start", [])


def test_commands_work_as_they_do_in_a_terminal(lab, serve):
    expected = {
        "pkill -f train.py; echo alive": "alive",
        "sleep 77 & sleep 0.2; pkill -f 'sleep 77'; pkill -f python; pkill bash.x; echo ok": "ok",
        "pgrep -f no-such-job || echo none": "none",
        r"printf '\033[1;31mred\033[0m\n'": "red",
        r"for n in $(seq 5000); do printf '\r%d of 5000' $n; done": "5000 of 5000",
        "git init -q . && git add . && git commit -qm first && git log --format=%s": "first",
    }
    assert results(lab, serve, *map(shell, expected)) == list(expected.values())


def test_a_download_that_fails_says_that_there_is_no_network(lab, serve):
    fetch = "import socket; socket.getaddrinfo('packages.invalid', 80)"
    commands = ("pip install left-pad", "pip install left-pad 2>&1 | cat", f'python3 -c "{fetch}"')
    *downloads, other = results(lab, serve, *map(shell, commands), shell("ls missing"))
    assert ["There is no network" in result for result in (*downloads, other)] == [1, 1, 1, 0]


def test_an_agent_is_told_when_it_repeats_a_failing_command_and_the_run_goes_on(lab, serve):
    server = serve(lambda _: shell("echo failed at $(date +%N); false"))
    said = lab.run(server, agents=1, turns=40).stdout
    told = [asked.turn for asked in server.requests if "repeating" in asked.status]
    assert told == list(range(4, 40))
    assert lab.status()["health"] == {"turns": 40, "ran_nothing": 0, "cut_off": 0, "repeats": 39}
    assert "repeat an earlier call" in said
    assert "WARNING: many turns did no work: 0% ran nothing, 0% cut off, 98% repeats." in said


def test_edit_file_replaces_text_that_occurs_once_and_keeps_every_other_byte(lab, serve):
    def edit(old, new="X", path="f"):
        return call("edit_file", path=path, old=old, new=new)

    _, *said, content = results(
        lab,
        serve,
        shell(r"printf 'aaa\r\n\xff b\r\nc é\r\n' > f; chmod 755 f"),
        edit("aa"),
        edit("z"),
        edit("a", path="missing"),
        edit(""),
        edit("b\nc é", "$1\n\\0"),
        shell("test -x f && cat -v f"),
    )
    assert said == [
        "Error: old occurs more than once, first on lines 1 and 1. Give more.",
        "Error: old does not occur in the file. It must match exactly, spaces included.",
        "Error: The file cannot be edited: No such file or directory.",
        "Error: old: String should have at least 1 character.",
        "Edited at line 2.",
    ]
    assert content == "aaa^M\nM-^? $1^M\n\\0^M"


def test_an_agent_knows_its_name_its_limits_and_where_it_stands(lab, serve):
    server = serve(steps(submit(5), submit(3), submit(5), submit("x")))
    lab.run(server, agents=1, turns=5, tokens=1000, context=8192)
    system, task = (message["content"] for message in server.requests[0].messages)
    assert "1 CPU, 2 GiB of memory, 4 GiB of disk and no GPU" in system
    assert "cut off at 2048 tokens" in system
    assert task.endswith("You are agent a1.")
    assert lab.results()[1::2] == [
        "Submission 1. Score: 5. A new best for you. read",
        "Submission 2. Score: 3. No better than your best. read",
        "Submission 1. Same files as before. Score: 5. No better than your best. read",
        "Submission 3. Invalid. not a number",
    ]
    status = "[Left: 980 generated tokens or 3 turns. Your best: 5, submission 1.]"
    assert server.requests[2].status == status
