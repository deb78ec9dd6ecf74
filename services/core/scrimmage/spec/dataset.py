"""The part of a job that makes a game of one move out of a file's rows."""

from typing import Self

from pydantic import Field, model_validator

from scrimmage.spec.section import FileName, Section, added_field, refusal

REFERENCE_KEY = "reference_reply"
"""Where a grader finds a row's answer, without any thought."""
REFERENCE = f"{{{{ item.{REFERENCE_KEY} }}}}"


class Dataset(Section):
    file: FileName | None = None
    """Your rows, as JSON Lines, CSV or Parquet. Give a path from the job file, or an upload's
    id."""
    test_file: FileName | None = added_field(None)
    """A file of rows to test on. Without it, some rows of `file` are set aside, by their
    content."""
    prompt: str | None = Field(default=None, min_length=1, max_length=20_000)
    """A template that turns a row into a prompt, such as `Name the intent: {{ item.text }}`.
    Without it, each row needs a chat in `messages`."""
    answer: str | None = Field(default=None, min_length=1, max_length=20_000)
    """A template for the right reply. The warm start imitates it, and the default grader checks
    replies against it."""
    messages: str = added_field("messages", min_length=1, max_length=100)
    """The column that holds each row's chat, where there is no `prompt`."""
    id: str | None = added_field(None, min_length=1, max_length=500)
    """A Hugging Face dataset to use in place of the files. A service doesn't accept one."""
    config: str | None = added_field(None, min_length=1, max_length=200)
    """Which of that dataset's configurations to load."""
    split: str = added_field("train", min_length=1, max_length=200)
    """Which of that dataset's splits to train on. A slice such as `train[:5000]` works too."""
    test_split: str | None = added_field(None, min_length=1, max_length=200)
    """Which of that dataset's splits to test on. Without it, some training rows are set aside."""

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        problems = {}
        if not self.file and not self.id:
            problems["file"] = (
                "Name the rows: `file: train.jsonl`, or a Hugging Face dataset's `id`"
            )
        if self.id and (self.file or self.test_file):
            problems["id"] = "Give either files or an id. With an id, test_split names the test"
        for key in ("config", "split", "test_split") if self.file and not self.id else ():
            if getattr(self, key) != Dataset.model_fields[key].default:
                problems[key] = "config, split and test_split go with an id. A file has test_file"
        if self.prompt and self.messages != "messages":
            problems["messages"] = "Give either a prompt or a column of messages"
        if problems:
            raise refusal(problems)
        return self
