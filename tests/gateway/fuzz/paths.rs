//! The path rule on mutated paths. `edge::paths` compares it with a URL parser.

use onegate::protocol::path_rule::{self, InvalidPath};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use proptest::{prelude::*, sample::select};

use super::{build_seeded_config, mutate};

const SEEDS: &[&str] =
    &["/__one/jobs/queue/work", "/a/%5f%5Fone;v=1", "/a/../b/c.json", "/%252e%252e\\__ONE. /x"];
const WORDS: &[&str] =
    &["%", "%25", "%2f", "%5f", "%0a", "%00", "%c0%af", "/", "..", ";", "?", "#", "_", "__one"];

fn paths() -> impl Strategy<Value = String> {
    mutate::text(select(SEEDS).prop_map(String::from), WORDS)
}

proptest! {
    #![proptest_config(build_seeded_config(2000))]

    #[test]
    fn encoding_a_rejected_path_once_more_does_not_get_it_past(path in paths()) {
        let encoded = format!("/{}", utf8_percent_encode(&path, NON_ALPHANUMERIC));
        if path_rule::check(&format!("/{path}")).is_err() {
            prop_assert!(path_rule::check(&encoded).is_err());
        }
        prop_assert!(path_rule::stays_inside(&path) || !path_rule::stays_inside(&encoded));
    }

    #[test]
    fn nothing_around_the_reserved_segment_hides_it(before in paths(), after in paths()) {
        prop_assert!(path_rule::check(&format!("/{before}/__one/{after}")).is_err(), "it passed");
    }

    #[test]
    fn a_path_that_stays_inside_is_neither_reserved_nor_climbing(path in paths()) {
        if path_rule::stays_inside(&path) {
            prop_assert_ne!(path_rule::check(&path), Err(InvalidPath::Reserved));
            prop_assert!(!path_rule::may_escape_base(&path));
        }
    }
}
