import json

import pytest

from scrimmage.chat_file import read_chat_file
from scrimmage.errors import ScrimmageError


def row(*messages, **others):
    said = [{"role": role, "content": content} for role, content in messages]
    return json.dumps({"messages": said, **others}, ensure_ascii=False)


GOOD = row(("user", "Guess\u2028é"), ("assistant", "[3]"), ("user", "correct"), reward=1)


def read(tmp_path, content):
    (tmp_path / "chats.jsonl").write_bytes(content)
    return read_chat_file(tmp_path / "chats.jsonl")


@pytest.mark.parametrize("form", ["{0}\n{0}\n", "\ufeff{0}\r\n{0}", "\n{0}\n \t\r\n\n{0}\n\n"])
def test_a_bom_crlf_and_blank_rows_change_nothing(tmp_path, form):
    assert read(tmp_path, form.format(GOOD).encode()) == [[("Guess\u2028é", "[3]")]] * 2


def test_roles_may_be_in_any_case(tmp_path):
    chat = row(("User", "Guess."), ("ASSISTANT", "[3]"))
    assert read(tmp_path, chat.encode()) == [[("Guess.", "[3]")]]


def test_all_that_precedes_a_move_is_one_observation(tmp_path):
    chat = row(("system", "Be brief."), ("user", "Guess."), ("assistant", "[3]"))
    assert read(tmp_path, chat.encode()) == [[("Be brief.\n\nGuess.", "[3]")]]


@pytest.mark.parametrize(
    ("line", "advice"),
    [
        (GOOD[:-5].encode(), "Invalid JSON"),
        (b'{"prompt": "Guess."}', "messages: Field required"),
        (row(("human", "Guess.")).encode(), "messages.0.role"),
        (row(("user", "Guess."), ("assistant", None)).encode(), "messages.1.content"),
        (row(("user", "Guess.")).encode(), "no assistant message"),
        (row(("assistant", "[3]")).encode(), "answers nothing"),
        (b'{"messages": "\xe9"}', "UTF-8"),
    ],
)
def test_a_bad_row_is_named_by_its_line(tmp_path, line, advice):
    with pytest.raises(ScrimmageError, match=f"line 3: .*{advice}"):
        read(tmp_path, f"{GOOD}\r\n\r\n".encode() + line)


def test_an_empty_or_missing_file_is_refused(tmp_path):
    with pytest.raises(ScrimmageError, match="holds no episodes"):
        read(tmp_path, b"\n")
    with pytest.raises(ScrimmageError, match="can't be read"):
        read_chat_file(tmp_path / "other.jsonl")
