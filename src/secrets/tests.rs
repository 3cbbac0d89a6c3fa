use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use super::{Secrets, StreamMasker};
use crate::model::{Map, Metric, PerfResult, Value};

const TOKEN: &str = "hf_MADEUP4fQ9zR2xW7";
/// It has no well-known prefix.
const KEY: &str = "Zq9xMADEUP11";

fn masked(text: &str) -> String {
    Secrets::default().mask(text).into_owned()
}

fn streamed(secrets: &Secrets, pieces: &[&[u8]]) -> String {
    let (mut masker, mut out) = (StreamMasker::new(secrets), Vec::new());
    pieces.iter().for_each(|piece| masker.write(piece, &mut out).unwrap());
    masker.end(&mut out).unwrap();
    String::from_utf8(out).unwrap()
}

/// Texts in which `§` is a secret.
const STATEMENTS: &[&str] = &[
    "bench --hf-token § --size 8",
    "bench --api-key=§ -n 1",
    "bench[--token §]",
    "bench[--password §,size=8]",
    "HF_TOKEN=§ ./bench",
    "export PGPASSWORD='§'",
    "AWS_SECRET_ACCESS_KEY=§",
    "aws_secret_access_key = §",
    "OPENAI_KEY=§",
    "HF_TOKEN_READ=§",
    "{'model': 'm', 'api_key': '§'}",
    "{'api_key': ['§'], 'port': 8000}",
    r#"{"accessToken":"§"}"#,
    r#""{\"client_secret\": \"§\"}""#,
    "Command '['bench', '--api-key', '§']' returned 1",
    "password: §",
    "curl -H 'Authorization: Bearer §' host",
    "{'authorization': 'Basic §'}",
    "X-Api-Key: §",
    "sent Bearer § to the server",
    "https://gitlab-ci-token:§@git.invalid/team/p.git",
    "https://§@git.invalid/team/p.git",
    "401 for https://x.invalid/m?token=§&page=2",
    "https://x.invalid/m?a=1&key=§",
    "https://x.invalid/m?sv=1&sig=§",
    "true[api_key=§,model=llama,tp=2]",
    "true['api_key=§,model=a(b),tp=2']",
    "serve --api-key § § --port 1",
    "curl --header 'Authorization: Api-Key §' host",
    "Authorization: OAuth §",
    "fetch -u user:§ host",
    r"sh[-c 'true --password '\''§'\''']",
    "  wandb_api_key ................ §",
    "\x1b[1mapi_key\x1b[0m=\x1b[32m§\x1b[0m",
    "\x1b[34;1m\"api_key\"\x1b[0m\x1b[1;39m: \x1b[0m\x1b[0;32m\"§\"\x1b[0m",
    "os.environ['HF_TOKEN'] = '§'",
    "api_key: str = \"§\"",
    "api_key=SecretStr('§')",
    "[('x-api-key', '§'), ('accept', 'json')]",
    r#"{"name": "HF_TOKEN", "value": "§"}"#,
    "API Key: §",
    "api_keys=['§', '§'], port=1",
    "API_KEYS=§ HF_TOKENS=§ SSHPASS=§ DBPASS=§ VAULT_SECRET_ID=§ CACHE_TOKEN=§",
];

#[test]
fn a_value_after_a_secret_name_is_masked() {
    for statement in STATEMENTS {
        let expected = statement.replace('§', "REDACTED");
        assert_eq!(masked(&statement.replace('§', KEY)), expected);
        assert_eq!(masked(&expected), expected);
    }
    assert_eq!(masked("--password abc -n 1"), "--password REDACTED -n 1");
    assert_eq!(masked("redis://:p%40ss@host"), "redis://:REDACTED@host");
    assert_eq!(masked(r#"password="a \"b\" c" n=1"#), r#"password="REDACTED" n=1"#);
}

#[test]
fn a_value_is_masked_to_its_end() {
    for (statement, secret) in [
        ("bench[++db.password=§ -n 1]", "ab,cd"),
        ("docker[run -e 'DB_PASSWORD=§' image]", "a b c"),
        ("sh[-c 'DB_PASSWORD=§ ./bench -n 1']", "abc"),
        ("bench --password '§' -n 1", r"a b\"),
        ("password=§ refused", "S18(abc"),
        ("https://me:§@host/a", "ab/cd"),
        ("curl -u me:§ host", "word"),
        ("SSHPASS=§", "word"),
        ("test[HF_TOKEN-§-tp1]", TOKEN),
        ("got §.", "sk-proj-Zq9x_MADEUP4fQ9zR2xW7-a"),
    ] {
        assert_eq!(masked(&statement.replace('§', secret)), statement.replace('§', "REDACTED"));
    }
}

#[test]
fn the_body_of_a_private_key_is_masked() {
    let pem = |body: &str| {
        format!("-----BEGIN RSA PRIVATE KEY-----\n{body}\n-----END RSA PRIVATE KEY-----\ndone\n")
    };
    let text = pem(&format!("{}Ab==", format!("{}+/Ab\n", KEY.repeat(5)).repeat(25)));
    let lines: Vec<&[u8]> = text.split_inclusive('\n').map(str::as_bytes).collect();
    assert_eq!(streamed(&Secrets::default(), &lines), pem("REDACTED"));
}

#[test]
fn names_and_shapes_do_not_look_generated() {
    let generated = "Zq9xB2aaaaa 3f2a9c0d4e5b6a71 123e4567-e89b-12d3-a456-426614174000 \
        k3j9x0q2m7w4z8r1t5v6b2n4 kaj9xoq2maw4zur1tev6bon4 \
        AKIAMADEUPMADEUP7ABC hf_MADEUPSECRET123456 dXNlcjpwYXNzd29yZA==";
    let written = "resnet50 bfloat16 CompositeExplicitAutograd 4096x4096x4096 M128xN128xK64 \
        Llama3dot1x8B Qwen2VL72B hf_AlbertForMaskedLM hf_GPT2ForSequenceClassification \
        float8_e4m3fn CUDAGraphRunnerForLLMDecode sk-learn container01 1234567890123456";
    for (values, expected) in [(generated, true), (written, false)] {
        for value in values.split(' ') {
            assert_eq!(super::looks::looks_generated(value.as_bytes()), expected, "{value}");
        }
    }
}

#[test]
fn the_harmless_tokens_of_the_field_stay() {
    for text in [
        "bench --max-tokens 4096 --tokenizer meta-llama/Llama3dot1x8B --max_new_token 128",
        "MAX_NUM_TOKENS=8192 TOKENIZERS_PARALLELISM=false TOKEN_BUDGET=abcd1234efgh",
        "--eos-token '</s>' --pad_token=<pad> --stop-token-ids 128001 --token 17",
        "{'bos_token': '<|begin_of_text|>', 'token': 'Washington', 'key': 'a1b2c3d4e5'}",
        "time_to_first_token=12.5ms time_per_output_token: 1234567ms Token: hello",
        "--quant per_token --cache-key a1b2c3d4e5f6 --dataset-key text --pass 2",
        "--token-file /tmp/tmpab12cd34/t HF_TOKEN_PATH=/tmp/tmpab12cd34/t PWD=/tmp/tmpab12cd34",
        "--hf-token \"$HF_TOKEN\" --api-key ${KEY} --password {password} api_key='EMPTY'",
        "usage: bench [--hf-token HF_TOKEN] [--api-key KEY] --use-auth-token model --no-password x",
        "client = OpenAI(api_key=args.api_key, password=os.environ['P'], hf_token=None)",
        "def login(api_key: str) -> None: test_secret.py::test_password[fast]",
        "cannot read secret: permission denied; hash_password: 12.5",
        "ssh://git@host/r.git https://alice@host/r http://host:8000/v1 docker://a:1@sha256:ab",
        "--model-key resnet50 --think-token reasoning --token 151643,151645 -u 1000:1000",
        "--- PASS: TestAllReduceBandwidthScaling\nPASS: bfloat16\nACCURACY_PASS=PASSED",
        "Running pass: EliminateCommonSubexpressions\nDispatchKey=CompositeExplicitAutograd",
        r#"tuning_key=4096x4096x4096 {"token": "bfloat16"} TIME_TO_TOKEN=12.5ms"#,
        "No credentials: anonymous\n    password: SecretStr,",
        "abfss://container01@acct.invalid ssh://benchmark01@node1 http://host:80/@scope/a",
        r#"input("API_KEY=") took 12 ms, 345 tok/s"#,
        "prompt 'Enter password:' took 12 ms, status 'ok'",
        r#"api_key=os.getenv("OTHER_NAME") ("api_key", "model_name") task-3f2a9c0d4e5b6a71"#,
    ] {
        assert_eq!(masked(text), text);
    }
}

#[test]
fn a_known_value_is_masked_wherever_it_appears() {
    let secrets = Secrets::default();
    secrets.learn_from_variables([
        ("HF_TOKEN", TOKEN),
        ("PGPASSWORD", "postgres"),
        ("API_KEY", "test"),
        ("REDIS_PASSWORD", "123456"),
        ("API_KEYS", "Zq9xAAAA1111,Zq9xBBBB2222"),
        ("MAX_NUM_TOKENS", "12345678"),
        ("https_proxy", "http://me:proxy-word@proxy:3128"),
    ]);
    secrets.learn_from_arguments(&["bench", "--password", "a b,'c\"/d", "--size", "1000000"]);
    let text = format!("x{TOKEN}y postgres 0.123456 test 12345678 proxy-word 1000000 Zq9xBBBB2222");
    assert_eq!(
        secrets.mask(&text),
        "xREDACTEDy postgres 0.123456 test 12345678 REDACTED 1000000 REDACTED"
    );
    for spelling in ["a b,'c\"/d", r#"a b,'c\"/d"#, r#"a b,'\''c"/d"#, "a%20b%2C%27c%22%2Fd"] {
        assert_eq!(secrets.mask(spelling), "REDACTED");
    }
}

#[test]
fn settings_can_name_more() {
    let secrets = Secrets::default();
    assert_eq!(secrets.mask("--site-code alpha"), "--site-code alpha");
    secrets.add_names(["SITE_CODE"]);
    secrets.learn_from_variables([("MY_SITE_CODE", "bravo-two")]);
    assert_eq!(
        secrets.mask("--site-code alpha siteCode=x bravo-two --code 3"),
        "--site-code REDACTED siteCode=REDACTED REDACTED --code 3"
    );
}

#[test]
fn a_name_is_the_same_whatever_its_secret_was() {
    for arguments in ["--password § -n 1", "-n 1 --password=§", "--url https://me:§@host/x"] {
        let name_with = |secret: &str| {
            let words: Vec<String> =
                arguments.split(' ').map(|word| word.replace('§', secret)).collect();
            let line: Vec<String> = words.iter().map(|word| crate::support::quoted(word)).collect();
            let mut result = PerfResult::new(format!("bench[{}]", line.join(" ")));
            Secrets::default().mask_result(&mut result);
            result.perf_case_name
        };
        let expected = format!("bench[{}]", arguments.replace('§', "REDACTED"));
        assert_eq!([name_with(TOKEN), name_with("it's$a!word")], [expected.clone(), expected]);
    }
}

fn result_with(name: &str, parameters: &[(&str, &str)]) -> PerfResult {
    let mut result = PerfResult::new(name);
    result.parameters =
        parameters.iter().map(|(key, value)| ((*key).to_owned(), (*value).into())).collect();
    result
}

#[test]
fn a_parameter_is_masked_in_the_name_and_its_neighbours_stay() {
    for (id, parameters, expected) in [
        (
            "--api-key=abc12-tp1",
            [("flag", "--api-key=abc12"), ("tp", "tp1")],
            "--api-key=REDACTED-tp1",
        ),
        ("Bearer abc123-tp1", [("header", "Bearer abc123"), ("tp", "tp1")], "Bearer REDACTED-tp1"),
        (r"p\xe4-tp1", [("password", "pä"), ("tp", "tp1")], "REDACTED-tp1"),
        ("abc-abcd", [("password", "abc"), ("user", "abcd")], "REDACTED-abcd"),
        ("DB_PASSWORD-abc", [("name", "DB_PASSWORD"), ("value", "abc")], "DB_PASSWORD-REDACTED"),
        (
            "resnet50-bfloat16",
            [("model_key", "resnet50"), ("token", "bfloat16")],
            "resnet50-bfloat16",
        ),
    ] {
        let mut result = result_with(&format!("test_abc[{id}]"), &parameters);
        #[cfg(feature = "analysis")]
        {
            let mut name = result.perf_case_name.clone();
            let mut json = serde_json::to_string(&result.parameters).unwrap();
            Secrets::default().mask_test(&mut name, Some(&mut json));
            assert_eq!(name, format!("test_abc[{expected}]"));
        }
        Secrets::default().mask_new_result(&mut result);
        assert_eq!(result.perf_case_name, format!("test_abc[{expected}]"));
    }
}

#[test]
fn a_name_depends_neither_on_earlier_tests_nor_on_its_reader() {
    let secrets = Secrets::default();
    secrets.learn_from_variables([
        ("DB_PASSWORD", "nvidia"),
        ("PASSWORD", "llama-3"),
        ("API_KEY", KEY),
    ]);
    secrets.mask_new_result(&mut result_with("test_login[bfloat16]", &[("password", "bfloat16")]));
    let mut stored = PerfResult::new(format!("b[nvidia/llama-3 bfloat16 {KEY}]"));
    let mut new = stored.clone();
    secrets.mask_result(&mut stored);
    secrets.mask_new_result(&mut new);
    assert_eq!(stored.perf_case_name, "b[nvidia/llama-3 bfloat16 REDACTED]");
    assert_eq!(new.perf_case_name, "b[nvidia/REDACTED bfloat16 REDACTED]");
}

#[test]
fn guesses_do_not_displace_a_certain_secret() {
    let secrets = Secrets::default();
    secrets.mask(&format!("HF_TOKEN={KEY}"));
    for number in 0..200 {
        let line = format!("request_key=deadbeef{number:08}");
        assert_eq!(secrets.mask(&line), "request_key=REDACTED");
    }
    assert_eq!(secrets.mask(KEY), "REDACTED");
}

#[test]
fn a_result_is_masked_in_every_field() {
    let mut result = PerfResult::new("test_serve[sword-fish-8]");
    result.reason = Some("sword-fish was refused".to_owned());
    result.flags = vec!["--api-key", "tuna", "--max-tokens", "8"].into();
    result.parameters =
        Map::from([("password".to_owned(), "sword-fish".into()), ("size".to_owned(), 8.into())]);
    result.extra.insert(
        "headers".to_owned(),
        Map::from([("Authorization".to_owned(), "Bearer trout".into())]).into(),
    );
    result.metrics.push(Metric::new("wait_for sword-fish", 1.0));
    Secrets::default().mask_result(&mut result);

    let json = serde_json::to_string(&result).unwrap();
    assert!(["sword-fish", "tuna", "trout"].iter().all(|secret| !json.contains(secret)), "{json}");
    assert_eq!(result.perf_case_name, "test_serve[REDACTED-8]");
    assert_eq!(result.flags, Value::from(vec!["--api-key", "REDACTED", "--max-tokens", "8"]));
    assert_eq!(result.parameters["size"], 8.into());
}

#[test]
fn output_is_held_back_only_where_a_secret_may_follow() {
    let secrets = Secrets::default();
    secrets.learn_from_variables([("HF_TOKEN", TOKEN)]);
    let passed_on = |text: &str| {
        let mut out = Vec::new();
        StreamMasker::new(&secrets).write(text.as_bytes(), &mut out).unwrap();
        String::from_utf8(out).unwrap()
    };
    assert_eq!(passed_on("12 tokens/s, about to crash."), "12 tokens/s, about to crash.");
    assert_eq!(passed_on("using hf_MADE"), "using ");
    assert_eq!(passed_on("password=ab"), "password=");
}

#[test]
fn hostile_output_takes_bounded_room() {
    for piece in
        ["password=", "token=", "://", "api_key='", "key", "hf_MADEUP", "sk-", "://a:b/", "-u a:"]
    {
        let secrets = Secrets::default();
        secrets.learn_from_variables([("HF_TOKEN", TOKEN)]);
        let (mut masker, mut out) = (StreamMasker::new(&secrets), Vec::new());
        for _ in 0..20 {
            masker.write(piece.repeat(1000).as_bytes(), &mut out).unwrap();
            assert!(masker.held_bytes() <= 3 * super::scan::LONGEST_VALUE, "{piece}");
        }
    }
}

#[test]
fn tests_that_were_stored_with_different_secrets_stay_apart() {
    let names = super::MaskedNames::default();
    let masked = ["first", "second", "first"].map(|password| {
        let mut result = PerfResult::new(format!("true[--password {password}]"));
        names.mask_stored(&mut result);
        result.perf_case_name
    });
    let expected = ["REDACTED", "REDACTED_2", "REDACTED"];
    assert_eq!(masked, expected.map(|mask| format!("true[--password {mask}]")));
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(8), cases: 300, failure_persistence: None, ..Config::default() })]

    #[test]
    fn any_text_can_be_masked(
        pieces in proptest::collection::vec(proptest::sample::select(&[
            "api_key", "--password", "token", "Authorization", "Bearer", "hf_", "sig=", "://", "-u ",
            "-BEGIN PRIVATE KEY-----", "=", ":", " ", ",", "'", "\"", "\\", "[", "]", "(", "/", "@",
            "...", "\n", "\x1b[1m", "é", "s", "value", KEY,
        ][..]), 0..200),
    ) {
        let text = pieces.concat();
        let pieces: Vec<&[u8]> = pieces.iter().map(|piece| piece.as_bytes()).collect();
        let mut result = result_with(&text, &[("password", "é"), ("text", &text)]);
        Secrets::default().mask_new_result(&mut result);
        prop_assert_eq!(&result.parameters["password"], &Value::from("REDACTED"));
        for stored in [masked(&text), streamed(&Secrets::default(), &pieces)] {
            prop_assert!(stored == text || stored.contains("REDACTED"));
        }
    }

    /// A secret is never stored, wherever the reads of the output end.
    #[test]
    fn a_stream_is_masked_alike_however_it_is_divided(
        secret in "(hf|[a-z]{2})_[A-Z]{4}[0-9][a-z][A-Z][0-9][A-Z]{2}[A-Za-z0-9]{0,2}([A-Z][a-z][0-9]){2,100}",
        statement in proptest::sample::select(STATEMENTS),
        filler in "([ -~]{0,80}\n){0,5}",
        cuts in proptest::collection::vec(any::<proptest::sample::Index>(), 0..40),
    ) {
        let text = format!("{filler}{}\n{filler}again{secret}.", statement.replace('§', &secret));
        let mut ends: Vec<usize> = cuts.iter().map(|cut| cut.index(text.len())).chain([0, text.len()]).collect();
        ends.sort_unstable();
        let pieces: Vec<&[u8]> = ends.windows(2).map(|pair| &text.as_bytes()[pair[0]..pair[1]]).collect();

        let stored = streamed(&Secrets::default(), &pieces);
        prop_assert!(!stored.contains(&secret[3..12]));
        prop_assert!(stored.contains(&statement.replace('§', "REDACTED")));
        prop_assert_eq!(stored, masked(&text));
    }
}

#[test]
fn more_names_than_the_quick_search_takes_are_all_found() {
    let names: Vec<String> = ('A'..='Z').map(|letter| format!("SITE_{letter}CODE")).collect();
    let secrets = Secrets::default();
    secrets.add_names(names.iter().map(String::as_str));
    assert_eq!(
        secrets.mask("SITE_ZCODE=first-1 --api-key second-22 MAX_TOKENS=8"),
        "SITE_ZCODE=REDACTED --api-key REDACTED MAX_TOKENS=8"
    );
}
