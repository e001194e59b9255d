//! Which paths may be forwarded.
//!
//! Servers and frameworks each decode and normalize a path differently, so these functions check
//! every interpretation that one of them could use. They take a path without its query.

use std::borrow::Cow;

use percent_encoding::percent_decode;

use super::RESERVED_SEGMENT;

/// A path that this many rounds of decoding all change is rejected.
const MAX_DECODING_ROUNDS: usize = 5;

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum InvalidPath {
    #[error("the path is reserved for the gateway")]
    Reserved,
    #[error("the path must start with a slash")]
    NotAbsolute,
    #[error("the path contains a NUL byte")]
    Nul,
    #[error("the path has {MAX_DECODING_ROUNDS} or more layers of percent-encoding")]
    TooDeeplyEncoded,
}

/// Whether the public may send `path` to an app.
pub fn check(path: &str) -> Result<(), InvalidPath> {
    if !path.starts_with('/') {
        return Err(InvalidPath::NotAbsolute);
    }
    if split_components(&decode_fully(path)?).any(is_reserved) {
        return Err(InvalidPath::Reserved);
    }
    Ok(())
}

/// Whether `path` is free of dot segments and of the reserved segment, in any encoding.
pub fn stays_inside(path: &str) -> bool {
    let is_unsafe = |component| count_dots(component) > 0 || is_reserved(component);
    decode_fully(path).as_ref().is_ok_and(|decoded| !split_components(decoded).any(is_unsafe))
}

/// Whether some server could resolve `path`, appended to a base path, to a path outside it.
pub fn may_escape_base(path: &str) -> bool {
    let apply_segment = |depth: usize, segment| {
        let decoded = decode_fully(segment).ok()?;
        let mut components = split_components(&decoded).peekable();
        // A segment adds depth only if it does on every server, and removes depth if it might on any.
        let is_name = components.peek().is_some_and(|first| !trim_component(first).is_empty());
        let parent_count = components.filter(|component| count_dots(component) > 1).count();
        (depth + usize::from(is_name && parent_count == 0)).checked_sub(parent_count)
    };
    path.split('/').try_fold(0, apply_segment).is_none()
}

/// Percent-decodes until nothing changes, dropping tab, CR and LF as URL parsers do.
pub fn decode_fully(path: &str) -> Result<Cow<'_, [u8]>, InvalidPath> {
    let is_dropped = |byte: &u8| matches!(byte, b'\t' | b'\r' | b'\n');
    let mut current = Cow::Borrowed(path.as_bytes());
    if !current.iter().any(|&byte| byte == b'%' || byte < b' ') {
        return Ok(current);
    }
    for _ in 0..MAX_DECODING_ROUNDS {
        let mut next = Cow::from(percent_decode(&current));
        if next.iter().any(is_dropped) {
            next.to_mut().retain(|byte| !is_dropped(byte));
        }
        match next {
            Cow::Owned(changed) => current = Cow::Owned(changed),
            Cow::Borrowed(unchanged) if unchanged.contains(&0) => return Err(InvalidPath::Nul),
            Cow::Borrowed(_) => return Ok(current),
        }
    }
    Err(InvalidPath::TooDeeplyEncoded)
}

fn split_components(decoded: &[u8]) -> impl Iterator<Item = &[u8]> {
    decoded.split(|byte| matches!(byte, b'/' | b'\\' | b';' | b'?' | b'#'))
}

/// URL parsers trim control characters as they do spaces, and Windows drops trailing dots.
fn trim_component(mut component: &[u8]) -> &[u8] {
    while let [0..=b' ', rest @ ..] | [rest @ .., 0..=b' ' | b'.'] = component {
        component = rest;
    }
    component
}

fn is_reserved(component: &[u8]) -> bool {
    trim_component(component).eq_ignore_ascii_case(RESERVED_SEGMENT.as_bytes())
}

/// The number of dots in a component that is empty after trimming, or else 0.
fn count_dots(component: &[u8]) -> usize {
    if trim_component(component).is_empty() {
        component.iter().filter(|&&byte| byte == b'.').count()
    } else {
        0
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn four_rounds_of_decoding_are_allowed_and_five_are_not() {
        assert_eq!(decode_fully("/%2525255f").unwrap().as_ref(), b"/_");
        assert_eq!(decode_fully("/%252525255f"), Err(InvalidPath::TooDeeplyEncoded));
    }

    #[test]
    fn a_line_break_cannot_hide_an_escape() {
        assert_eq!(check("/%5%0af_one/x"), Err(InvalidPath::Reserved));
    }

    #[test]
    fn a_path_with_a_dot_or_reserved_segment_is_not_confined() {
        let unsafe_paths = ["..", "a/../b", "a/./b", "%2e%2E/x", "%252e./x", "a\\..\\b", "..;/x"];
        for path in unsafe_paths.into_iter().chain([".%09./x", "..%20", "%5f_one/x", "a%00"]) {
            assert!(!stays_inside(path), "{path}");
        }
        for path in ["", "send", "/v1/a..b/c.json", ".well-known/x", "group%2Fproject"] {
            assert!(stays_inside(path), "{path}");
        }
    }

    #[test]
    fn a_parent_segment_needs_an_unambiguous_named_segment_before_it() {
        let escaping = ["/..", "/a/../..", "//../x", "/./../x", "/;v/../x", "/a%2fb/../../x"];
        for path in escaping.into_iter().chain(["/%2e%2e/x", "/..;/x", "/a/..%5c..%5cx"]) {
            assert!(may_escape_base(path), "{path}");
        }
        for path in ["/", "/a/../b", "/a/b/../../c", "/a..b", "/./a", "/v1...v2"] {
            assert!(!may_escape_base(path), "{path}");
        }
    }
}
