"""Secrets that are more than one word: passphrases, and answers that are listed token by token."""

import json

import pytest

from shelfscope.base.redaction import HIDDEN, Redactor, Scrubber
from shelfscope.runs.recordings.scrubbing import BodyScrubber

KEY = "sk-ant-api03-" + "q7Zk2Lm9Xw4Rt8Vb1Nc6Hy3Jd5Fg0Ps"


@pytest.mark.parametrize("phrase", ["correct horse battery staple", "my d0g Rex!", "Tr0ub4dor two"])
@pytest.mark.parametrize(
    "place",
    [
        "DB_PASS=@@", "A=1\r\nDB_PASSWORD = @@\r\nB=2", "db:\n  password: @@\n  port: 1",
        "    12\tSMTP_PASSWORD=@@ # for production", "-GPG_PASSPHRASE=@@", "db.password=@@\n",
        "Server=db;Pwd=@@;Encrypt=yes", "export JWT_SECRET=@@",
    ],
)  # fmt: skip
def test_every_word_of_an_unquoted_password_is_hidden(place, phrase):
    assert Redactor()(place.replace("@@", phrase)) == place.replace("@@", HIDDEN)


@pytest.mark.parametrize(
    "place",
    [
        "PGPASSWORD=@@ psql shop", "DB_PASS=@@ ./run.sh", "DB_PASS=@@ DB_USER=ann",
        "docker run -e DB_PASSWORD=@@ postgres", "define('DB_PASSWORD', '@@');",
        "FROM node\nENV NPM_TOKEN @@\n",
    ],
)  # fmt: skip
def test_what_follows_a_password_of_one_word_stays(place):
    assert Redactor()(place.replace("@@", "tu1ip#x")) == place.replace("@@", HIDDEN)


@pytest.mark.parametrize(
    "text",
    [
        "password: must be eight characters long", "password: string | null",
        "password = given if given else stored", "First pass: read every file",
        "include_password: bool, default True",
        "bypass: skip all checks", "Here is my secret: practice every day",
    ],
)  # fmt: skip
def test_prose_and_code_stay(text):
    assert Redactor()(text) == text


def test_a_later_copy_of_a_passphrase_is_hidden():
    scrubber = Scrubber()
    scrubber.learn("DB_PASS=correct horse battery")
    assert scrubber.scrub("I tried correct horse battery.") == f"I tried {HIDDEN}."


def answers(text):
    """A function that gives an answer in each format, by default with the tokens of `text`."""
    pieces = [text[n : n + 3] for n in range(0, len(text), 3)]
    tokens = [{"token": each, "logprob": -1, "bytes": list(each.encode())} for each in pieces]
    return lambda said, listed=tokens: [
        {"choices": [{"message": {"content": said}, "logprobs": {"content": listed}}]},
        {"output": [{"content": [{"text": said, "logprobs": listed}]}]},
        {"candidates": [{"content": said, "logprobsResult": {"chosenCandidates": listed}}]},
    ]


@pytest.mark.parametrize("number", range(3))
def test_tokens_go_only_from_an_answer_that_holds_a_secret(number):
    scrub = BodyScrubber(Scrubber()).response
    shapes = answers(KEY)
    assert json.loads(scrub(json.dumps(shapes(KEY)[number]).encode())) == shapes(HIDDEN, [])[number]
    harmless = json.dumps(answers("positive")("positive")[number]).encode()
    assert scrub(harmless) == harmless


def test_a_stream_that_holds_a_secret_loses_its_tokens():
    pieces = [KEY[n : n + 3] for n in range(0, len(KEY), 3)]
    choices = (
        {"delta": {"content": each}, "logprobs": {"content": [{"token": each}]}} for each in pieces
    )
    body = "".join(f"data: {json.dumps({'choices': [each]})}\n\n" for each in choices)
    assert b'"token"' not in BodyScrubber(Scrubber()).response(body.encode())
