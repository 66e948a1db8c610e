"""The detector, on everyday secrets and on what only looks like one. No value here is real."""

import base64
import json
import random
import re

import pytest

from shelfscope.base.log import log
from shelfscope.base.redaction import HIDDEN, Redactor, Scrubber

RANDOM = "q7Zk2Lm9Xw4Rt8Vb1Nc6Hy3Jd5Fg0PsAe7Ui2Ko9"
HEX = "9f2c4e6a8b0d1f3e5a7c9b2d4f6e8a0c"
KEY_LINE = "MIIEvQ" + RANDOM + "+/" + RANDOM[:16]

PASSWORD_PLACES = [
    "DB_PASS=@@", "DB_PASSWORD = @@", "export PGPASSWORD='@@'", "  password: @@\nport: 1",
    'password = "@@"', '{"password": "@@"}', "{'db_password': '@@'}", "    12\tSMTP_PASSWORD=@@",
    "-JWT_SECRET=@@", "spring.datasource.password=@@", "Server=db;Uid=sa;Pwd=@@;Encrypt=yes",
    "postgres://app:@@@db:5432/app", "redis://:@@@cache", "curl -u ann:@@ https://x.test",
    "mysql -u root -p@@ shop", "machine x.test login ann password @@", "psql --password @@",
    "machine x.test\n  login ann\n  password @@", "<password>@@</password>", "sshpass -p @@ ssh x",
    "- name: DB_PASSWORD\n  value: @@", "CREATE USER a IDENTIFIED BY '@@';", 'clientSecret: "@@",',
    "connect(user='a', password='@@')", 'password: str = "@@"', "'password' => '@@',",
    "docker run -e MYSQL_ROOT_PASSWORD=@@ mysql", 'os.environ["DB_PASS"] = "@@"',
    "docker login -u a -p @@", "redis-cli -a @@", "DB_PASS=@@ # for production\r\n",
]  # fmt: skip
KEY_PLACES = [
    "AWS_SECRET_ACCESS_KEY=@@", "aws_secret_access_key = @@", "SECRET_KEY=@@", "ENCRYPTION_KEY=@@",
    "AZURE_OPENAI_KEY=@@", "SUPABASE_SERVICE_ROLE_KEY=@@", "Authorization: Basic @@",
    "Authorization: Token @@", "Bearer 12|@@", "Cookie: theme=dark; sid=@@", "x-api-key: @@",
    '{"auths": {"x.test": {"auth": "@@"}}}', "https://x.test/?access_token=@@&a=1", "--api-key @@",
    "//x.test/:_authToken=@@", "https://@@@x.test/a.git", "apiKey: `@@`", "My API key is @@.",
    '{"Authorization": "Bearer @@"}', "secret_key_base: @@", "AccountKey=@@;", "API_KEY_PROD=@@",
    'os.getenv("API_KEY", "@@")', "https://x.test/a?sig=@@", '{"Cookie": "sid=@@"}',
]  # fmt: skip
PREFIXES = """sk-ant-api03- sk-proj- sk-or-v1- sk- AIza ya29. ghp_ github_pat_ glpat- hf_ gsk_ xai-
    pplx- r8_ fw_ nvapi- sk_live_ sk_test_ whsec_ xoxb-12-34- npm_ dop_v1_ shpat_ lsv2_pt_ tvly-"""
KEYS = [
    *(prefix + RANDOM for prefix in PREFIXES.split()),
    "AKIA" + RANDOM[:16].upper(),
    f"SG.{RANDOM[:22]}.{RANDOM}abc",
    f"eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiIxIn0.{RANDOM}",
    f"123456789:AA{RANDOM[:33]}",
]
CASES = [
    *((p, s) for p in PASSWORD_PLACES for s in ("tr0ub4dor", "horsebattery", "Xy$z!w9#Qr")),
    *((place, secret) for place in KEY_PLACES for secret in (RANDOM, HEX)),
    *(("Use @@ now.", key) for key in KEYS),
    ("SECRET_KEY = '@@'", "django-insecure-a(b)c$%^&*=+9x"),
    *(("DB_PASS=@@", s) for s in ("p&ss(w0rd;zz", "Blue.Horse", "Summer(2024)", "(abc)123!x")),
    ("JWT_SECRET=@@", "my_jwt_secret_key"),
    ("POSTGRES_PASSWORD: @@", "supersecret"),
    ("postgres://u:@@@db/x", "ab/cd+ef12"),
    ("ann:@@@tcp(db:3306)/x", "s3cretpw"),
    ('passphrase = "@@"', "correct horse battery staple"),
]


@pytest.mark.parametrize(("place", "secret"), CASES)
def test_an_everyday_secret_is_hidden_however_often_it_was_escaped(place, secret):
    text = place.replace("@@", secret, 1)
    for _ in range(3):
        for result in (Redactor()(text), Scrubber().scrub(text)):
            assert HIDDEN in result and secret[:6] not in result and secret[-5:] not in result
            assert Redactor()(result) == result
        text = json.dumps({"output": f"Read it:\n{text}"})
        json.loads(Scrubber().scrub(text))


@pytest.mark.parametrize("margin", ["", "-", "+", "    7\t", "7→", "id.pem:7:", "    ", "# "])
@pytest.mark.parametrize("kind", ["RSA PRIVATE KEY", "PGP PRIVATE KEY BLOCK"])
@pytest.mark.parametrize("is_cut", [False, True])
def test_a_private_key_is_hidden_and_its_lines_keep_their_numbers(margin, kind, is_cut):
    lines = [f"-----BEGIN {kind}-----", "Proc-Type: 4,ENCRYPTED", "", KEY_LINE, KEY_LINE, "Zz9w=="]
    lines += [] if is_cut else [f"-----END {kind}-----"]
    text = "".join(f"{margin}{line}\n" for line in lines) + "That is all."
    for form in (text, json.dumps(text)):
        result = Redactor()(form)
        assert "q7Zk" not in result and "Zz9w" not in result and "That is all." in result
        assert result.count("\n") == form.count("\n")


@pytest.mark.parametrize(
    "text",
    [
        'api_key=os.environ["API_KEY"]', "max_tokens: 4096", "password: str", "token = token",
        "password: Optional[str] = None", "apiKey: process.env.API_KEY,", "API_KEY=${API_KEY}",
        "API_KEY=your-api-key-here", "TOKEN=<your token>", "OPENAI_API_KEY=sk-...", "PWD=/srv/app",
        "password = get_password()", "login(password=password)", "Use a Bearer token.",
        "Forgot your password: click the link.", '"password": "The password of the user"',
        "Authorization: Bearer $TOKEN", "postgres://user:${PASS}@db", "http://localhost:8080/a@b",
        f"commit {HEX}", f"call_{RANDOM[:24]}", f"toolu_01{RANDOM[:22]}", f'"cache_key": "{HEX}"',
        "key: 3f2b8c1e-9d4a-4b7e-8c6f-1a2b3c4d5e6f", "sk-learn-cheat-sheet-for-2024-beginners",
        "TOKEN_URL=https://x.test/oauth2/token", "mysql -u root -p shop", "MAX_TOKENS=100000",
        "It starts with -----BEGIN PRIVATE KEY----- and goes on.", "secret = user_input",
        "API_KEY=os.getenv('A')", "API_KEY=settings.api_key", "token: accessToken,",
        "auth: oauth2_x", "first pass: collect", "task-" * 40_000, "key=" * 5_000,
    ],
    ids=lambda text: text[:40],
)  # fmt: skip
def test_what_only_names_a_secret_stays(text):
    assert Redactor()(text) == text


def test_media_and_signatures_stay_even_if_a_pattern_matches_them():
    data = base64.b64encode(random.Random(1).randbytes(30_000)).decode()
    text = json.dumps({"data": f"{data}/{KEYS[4]}", "signature": RANDOM})
    assert Scrubber([re.compile(r"\d\w")]).scrub(text) == text
    assert HIDDEN not in Redactor()(f"Here: {data}/{KEYS[4]}")


def test_a_secret_is_hidden_where_it_is_repeated_unless_it_is_a_word():
    scrubber = Scrubber()
    scrubber.learn("postgres://postgres:postgres@db and DB_PASS=tr0ub4dor")
    assert scrubber.scrub("Give postgres tr0ub4dor.") == f"Give postgres {HIDDEN}."


def test_the_log_holds_no_secret(caplog):
    try:
        raise ValueError(f"token={RANDOM}")
    except ValueError:
        log.exception("sent %s", KEYS[0])
    assert "ValueError" in caplog.text and RANDOM not in caplog.text
