use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use super::{Secrets, StreamMasker};
use crate::model::{Map, Metric, PerfResult, Value};

const TOKEN: &str = "hf_MADEUP4fQ9zR2xW7";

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
const STATEMENTS: [&str; 24] = [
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
];

#[test]
fn a_value_after_a_secret_name_is_masked() {
    for statement in STATEMENTS {
        let expected = statement.replace('§', "REDACTED");
        assert_eq!(masked(&statement.replace('§', TOKEN)), expected);
        assert_eq!(masked(&expected), expected);
    }
    assert_eq!(masked("--password abc -n 1"), "--password REDACTED -n 1");
    assert_eq!(masked("redis://:p%40ss@host"), "redis://:REDACTED@host");
    assert_eq!(masked(r#"password="a \"b\" c" n=1"#), r#"password="REDACTED" n=1"#);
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
        ("MAX_NUM_TOKENS", "12345678"),
        ("https_proxy", "http://me:proxy-word@proxy:3128"),
    ]);
    secrets.learn_from_arguments(&["bench", "--password", "a b,'c\"/d", "--size", "1000000"]);
    let text = format!("x{TOKEN}y postgres test_postgres test 12345678 proxy-word 1000000");
    assert_eq!(
        secrets.mask(&text),
        "xREDACTEDy REDACTED test_postgres test 12345678 REDACTED 1000000"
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

#[test]
fn a_result_is_masked_in_every_field() {
    let mut result = PerfResult::new("test_serve[swordfish-8]");
    result.reason = Some("swordfish was refused".to_owned());
    result.flags = vec!["--api-key", "tuna", "--max-tokens", "8"].into();
    result.parameters =
        Map::from([("password".to_owned(), "swordfish".into()), ("size".to_owned(), 8.into())]);
    result.extra.insert(
        "headers".to_owned(),
        Map::from([("Authorization".to_owned(), "Bearer trout".into())]).into(),
    );
    result.metrics.push(Metric::new("wait_for swordfish", 1.0));
    Secrets::default().mask_result(&mut result);

    let json = serde_json::to_string(&result).unwrap();
    assert!(["swordfish", "tuna", "trout"].iter().all(|secret| !json.contains(secret)), "{json}");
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
    for piece in ["password=", "token=", "://", "api_key='", "key", "hf_MADEUP"] {
        let secrets = Secrets::default();
        secrets.learn_from_variables([("HF_TOKEN", TOKEN)]);
        let (mut masker, mut out) = (StreamMasker::new(&secrets), Vec::new());
        for _ in 0..20 {
            masker.write(piece.repeat(1000).as_bytes(), &mut out).unwrap();
            assert!(masker.held_bytes() <= 3 * super::scan::LONGEST_VALUE, "{piece}");
        }
    }
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(8), cases: 300, failure_persistence: None, ..Config::default() })]

    /// A secret is never stored, wherever the reads of the output end.
    #[test]
    fn a_stream_is_masked_alike_however_it_is_divided(
        secret in "[a-z]{2}_[A-Z]{4}[0-9]{2}[A-Za-z0-9]{8,300}",
        statement in proptest::sample::select(&STATEMENTS[..]),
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
