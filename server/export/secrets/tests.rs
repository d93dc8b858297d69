use super::*;

fn redacted(text: &str) -> String {
    let (plain, mut redacted) = (Plain::new(text), text.to_owned());
    for secret in merged(find(&plain.text, None, Origin::default())).into_iter().rev() {
        redacted.replace_range(plain.original(secret.range), "█");
    }
    redacted
}

#[test]
fn a_secret_goes_whole_and_nothing_around_it() {
    let cases = [
        ("mysql -u app -pT0p-Gear db", "mysql -u app -p█ db"),
        (r#"os.environ.get("DB_PASSWORD", "rustycanoe")"#, r#"os.environ.get("DB_PASSWORD", "█")"#),
        ("GITHUB_TOKEN_READONLY=abc123def456", "GITHUB_TOKEN_READONLY=█"),
        ("passphrase = 'quiet harbour lamp'", "passphrase = '█'"),
        ("?a=1&pwd=Un;it9x!&b=2", "?a=1&pwd=█&b=2"),
        (
            "\x1b[32mDB_\x1b[1mPASS\x1b[0m=\x1b[33mc0lour\x1b[1mCoot\x1b[0m",
            "\x1b[32mDB_\x1b[1mPASS\x1b[0m=\x1b[33m█\x1b[0m",
        ),
    ];
    for (text, expected) in cases {
        assert_eq!(redacted(text), expected);
    }
    assert_eq!(redacted(&format!("TOKEN={} ok", "Zq7".repeat(9000))), "TOKEN=█ ok");
}

#[test]
fn a_value_is_judged_as_well_as_its_name() {
    for text in [r#"credentials: "include""#, "token: Uint8Array", "passwd=None", "PRIMARY_KEY=user_id"] {
        assert_eq!(redacted(text), text);
    }
}

#[test]
fn only_what_is_no_common_word_is_looked_for_elsewhere() {
    let forms = |secret| repeatable(secret).collect::<std::collections::BTreeSet<_>>().into_iter().collect::<Vec<_>>();
    assert_eq!(forms("M%40ple-Leaf7"), ["M%40ple-Leaf7", "M@ple-Leaf7"]);
    for plain in ["postgres", "development", "sh0rt!"] {
        assert!(forms(plain).is_empty(), "{plain}");
    }
}

proptest::proptest! {
    #[test]
    fn any_text_can_be_redacted(text in r#"(password|_KEY|token| |=|:|"|'|`|\\|\n|é|“|”|\(|\)|Ab1!|,|\||>|</|\x1b\[1m| is |-p){0,60}"#) {
        proptest::prop_assert!(redacted(&text).chars().count() <= text.chars().count());
    }
}
