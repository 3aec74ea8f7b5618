"""A secret is found by its name in any text, and what only resembles one is left. Every value is made up."""

import json
import random
import string
import time

import pytest

from pytest_replay.cassette.redaction.scrubber import MARK, Scrubber
from tests.scripts import write_test

VALUE = "made9Up4Qz7Lm2"
NAMES = """
    password PGPASSWORD SMTP_PASS RABBIT_PASS MYSQL_PWD dbPass stripe_secret_key STRIPE_API_KEY_LIVE NGROK_AUTHTOKEN
    token github_token GITHUB_TOKEN_CI x-api-key X-Auth-Token signing_secret consumerSecret SECRET_KEY_BASE AccountKey
    aws_secret_access_key mailgun_key DB_PASSWORD_REPLICA spring.datasource.password credentials
""".split()
FORMS = [
    "{}={}",
    "DEBUG=1\n{}={}\nPORT=80",
    'export {}="{}"',
    "db:\n  {}: {}\n  port: 5432",
    "db:\n\t{}: '{}' # rotated",
    "{}: |\n  {}\nnext: 1",
    "- name: {}\n  value: {}",
    "could not connect: host=db {}={} user=app",
    "Server=db;{}={};Encrypt=true",
    "https://shop.example/a?b=1&{}={}&c=2",
    "<{}>{}</a>",
    '<{} type="plain"><![CDATA[{}]]></a>',
    '<add key="{}" value="{}"/>',
    '{} = "{}"',
    '{}: str = "{}"',
    'config["{}"] = "{}";',
    '{} := "{}"',
    "'{}' => '{}',",
    "Config(user='a', {}='{}')",
    "{{'{}': b'{}'}}",
    '{{"{}": "{}"}}',
    '{{"name": "{}", "value": "{}"}}',
    "> GET /\r\n> {}: {}\r\n",
    "deploy --{} {} --now",
    "**{}:** `{}`",
    "It failed ({}={}).",
]
OTHER_SECRETS = {
    "password: {}": ["hunter2", "p@ss&w0rd!", "Summer-2024", "12345678", "correct-horse-battery-staple", "pässw0rd"],
    "DB_PASS={}": ["swordfish", "a1;b2"],
    'PASSPHRASE="{}"': ["correct horse battery"],
    "Authorization: Token {}": [VALUE],
    '{{"api_keys": ["{0}", "{0}"]}}': [VALUE],
    "Cookie: {}": [f"lang=en; sid={VALUE}"],
    "Your API key is {}.": [VALUE],
    "machine a login b password {}": [VALUE],
    "os.getenv('API_KEY', '{}')": [VALUE],
    "https://a.example/b?sv=1&sig={}": [VALUE + "%3D"],
    "token={}": ["0123456789abcdef0123", "3f2b8c1e-9d4a-4e6b-8a7c-5d1e2f3a4b5c", VALUE * 100],
    "clone https://{}@git.example/a": ["0123456789abcdef" * 2],
    "DB_PW={}": [VALUE],
    '{{"Name": "/db/password", "Type": "SecureString", "Value": "{}"}}': [VALUE],
    "bob:{}@tcp(db:3306)/shop": [VALUE],
    "jdbc:oracle:thin:{}@db:1521/shop": [f"bob/{VALUE}"],
    "CREATE USER bob IDENTIFIED BY '{}'": [VALUE],
    "curl -s -u admin:{} localhost": [VALUE],
    "mysql -uroot -p{} shop": [VALUE],
    "docker login -u bob -p {}": [VALUE],
    "use {} here": ["glpat-" + VALUE * 2, "npm_" + VALUE * 3],
}
ORDINARY_NAMES = """
    max_tokens next_page_token pageToken NextToken idempotency_key Idempotency-Key sort_key key public_key passenger
    boarding_pass bypass monkey author secretary secret_name api_key_id token_address password_hint thoughtSignature
""".split()
ORDINARY_TEXTS = [
    'token: "USDC"',
    '{"token": "0x52908400098527886E0F7030069857D2E4169EE7", "from_token": "USDC.e", "issue_key": "PROJ-10423"}',
    '{"has_secret": "true", "pass": "ZFA04Y", "job_key": "3f2b8c1e-9d4a-4e6b-8a7c-5d1e2f3a4b5c"}',
    "password: must be 8 characters",
    "Password: 8-64 characters",
    "Password: incorrect!",
    'password: "must be 8 characters"',
    "Boarding pass: X7K2M9Q4ZP1",
    "Authorization: AUTH-123456",
    "api_key=os.environ['KEY']",
    'Client(api_key=os.environ["KEY"], password=password, secret=pw)',
    "api_key = settings.OPENAI_API_KEY",
    "secret = load_secret()",
    "def log_in(password: str, api_key: Optional[str] = None):",
    "if password == other1:",
    "def extract(path=None, pwd=None):",
    "DB_PASSWORD=${DB_PASSWORD}\nAPI_KEY=<your key>\nAPI_SECRET=your-secret-here\nSMTP_PASS=$SMTP_PASS",
    "password: {{ vault_password }}\napi_key: ********\nsecret: null",
    "private_key: /etc/ssl/private/shop1.pem\npwd: /home/ana/shop2",
    "tests/test_password.py::test_reset_password::case9Xk2",
    '{"password": {"type": "string", "description": "The new password"}, "required": ["password", "confirmation"]}',
]


@pytest.mark.parametrize("form", FORMS)
def test_every_name_is_found_in_every_form_and_only_its_value_goes(form):
    for name in NAMES:
        text, clean = form.format(name, VALUE), form.format(name, MARK)
        for _ in range(3):  # JSON holds text, which may be JSON again
            assert Scrubber({}).text(text) == clean
            text, clean = json.dumps([text]), json.dumps([clean])


@pytest.mark.parametrize("name", NAMES)
def test_a_variable_and_a_field_go_by_the_same_names(name):
    assert Scrubber({name: VALUE}).text(f"failed with {VALUE}") == f"failed with {MARK}"
    assert Scrubber({}).value({name: VALUE}) == {name: MARK}


@pytest.mark.parametrize("form", OTHER_SECRETS)
def test_other_kinds_of_secret(form):
    for value in OTHER_SECRETS[form]:
        assert Scrubber({}).text(form.format(value)) == form.format(MARK)


def test_the_token_after_a_scheme_in_a_query_goes_too():
    assert Scrubber({}).text(f"Authorization=Bearer {VALUE * 2}") == f"Authorization={MARK} {MARK}"


def test_a_variable_may_hold_a_connection_string_or_start_with_a_slash_but_a_path_is_no_secret():
    environment = {
        "STORE": f"Name=x;AccountKey={VALUE}==;Port=1",
        "A_KEY": f"/7{VALUE[::-1] * 2}",
        "B_KEY": "/run/b/key",
    }
    text = f"{VALUE}== {environment['A_KEY']} /run/b/key"
    assert Scrubber(environment).text(text) == f"{MARK} {MARK} /run/b/key"


@pytest.mark.parametrize("name", ORDINARY_NAMES)
def test_a_name_for_data_keeps_even_a_random_value(name):
    data = {name: VALUE, "text": f"{name}: {VALUE}\n{name}={VALUE}", "json": json.dumps({name: VALUE})}
    assert Scrubber({}).value(data) == data


@pytest.mark.parametrize("text", ORDINARY_TEXTS)
def test_prose_code_and_templates_stay(text):
    assert Scrubber({}).text(text) == text
    assert Scrubber({}).text(json.dumps([text])) == json.dumps([text])


def scrubbed_as_a_run_does(*values):
    scrubber = Scrubber({})
    scrubber.value([*values])
    scrubber.learn_from_fields()
    return scrubber.value([*values])


def test_a_value_and_its_json_are_scrubbed_alike_and_scrubbing_again_changes_nothing():
    """A tool call is stored parsed and comes back as text, and the two must still match in a replay."""
    dice = random.Random(0)

    def value():
        drawn = "".join(dice.choices(string.ascii_letters + string.digits + "-_/+", k=dice.randint(4, 40)))
        return dice.choice([drawn, drawn, "swordfish", "hunter2", "USDC", "two words", "1234567", "pässw0rd"])

    def field():
        text = dice.choice(FORMS).format(dice.choice(NAMES + ORDINARY_NAMES), value())
        name = dice.choice(NAMES + ORDINARY_NAMES)
        return dice.choice(
            [
                (name, value()),
                (name, 12345678),
                (name + "s", [value(), value()]),
                ("body", text),
                ("body", dice.choice(ORDINARY_TEXTS)),
            ]
        )

    for _ in range(1500):
        data = dict(field() for _ in range(3))
        clean, text = scrubbed_as_a_run_does(data, json.dumps(data))
        assert json.loads(text) == clean, data
        assert scrubbed_as_a_run_does(clean, text) == [clean, text], data


@pytest.mark.parametrize(
    "piece",
    [
        "token",
        "token=",
        "token=a.",
        "password: ",
        'secret=\\"',
        "pwd='",
        "<secret>",
        "key ",
        "pass\\",
        'pwd:["a",',
        "cookie: a; ",
    ],
)
@pytest.mark.parametrize("tail", ["", "a" * 50, " " * 50])
def test_the_time_that_a_text_takes_grows_with_its_length(piece, tail):
    def seconds(times):
        text, started = piece * times + tail * times, time.process_time()
        Scrubber({}).text(text)
        return time.process_time() - started

    assert seconds(4000) < 30 * seconds(400) + 0.02


def test_a_tool_result_is_stored_clean_and_replays_where_the_secrets_differ(project):
    settings = "DEBUG=1\\nSMTP_PASS={0}a\\ndb:\\n  password: {0}b\\nmax_tokens: 4096"
    result = f'"{settings}".format(os.environ["WHAT"]) + " failed with " + os.environ["PGPASSWORD"]'
    write_test(project, body=f'agent("Hi", {{**TOOLS, "get_order": lambda order_id: {result}}})')
    project.env |= {"WHAT": VALUE, "PGPASSWORD": VALUE + "c"}
    project.record()
    assert VALUE not in project.written() and "max_tokens: 4096" in project.written()
    project.env |= {"WHAT": "an0ther8Kp3", "PGPASSWORD": "an0ther8Kp3c"}
    assert project.pytest().expect("same").only["notes"] == []
    project.pytest("--replay-live").expect("same")


@pytest.mark.parametrize("safe", ["'voucher_token'", r"re.compile(r'made9\w+|other9\w+')"])
def test_the_note_names_the_hook_that_has_a_false_hit_compared(project, provider, safe):
    tokens = {"old": VALUE, "new": "other9Up4Qz7Lm2"}
    provider.scripts |= {model: [("redeem", {"voucher_token": token})] for model, token in tokens.items()}
    write_test(project, "commits=['redeem']", "agent('Hi', {'redeem': lambda voucher_token: 'ok'})")
    project.record().says("redeem holds a secret", "pytest_replay_not_secrets")
    project.write("conftest.py", f"import re\ndef pytest_replay_not_secrets():\n    return [{safe}]")
    project.pytest("--replay-rerecord").expect("recorded")
    assert project.pytest().expect("same").only["notes"] == []
    project.pytest("--replay-model=new").expect("diverged", *tokens.values())
