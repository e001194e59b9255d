//! A request's cookies. They are read as bytes, since a browser may send any.

use http::{
    HeaderMap,
    header::{COOKIE, InvalidHeaderValue},
};

use crate::protocol::{header_rule::join_fields, headers::SIGN_IN_COOKIE};

/// HTTP/2 may send each cookie in a field of its own, and HTTP/1.1 allows only one. The
/// dashboard's is removed, since a browser sends it to every port of the dashboard's host.
pub fn clean(headers: &mut HeaderMap) -> Result<(), InvalidHeaderValue> {
    if !headers.contains_key(COOKIE) {
        return Ok(());
    }
    join_fields(headers, COOKIE, b"; ")?;
    if find_values(headers, SIGN_IN_COOKIE).next().is_some() {
        let others =
            split_cookies(headers).filter(|cookie| match_cookie(cookie, SIGN_IN_COOKIE).is_none());
        match others.collect::<Vec<_>>().join(&b';').trim_ascii() {
            [] => headers.remove(COOKIE),
            others => headers.insert(COOKIE, others.try_into()?),
        };
    }
    Ok(())
}

pub fn find_values<'a>(headers: &'a HeaderMap, name: &'a str) -> impl Iterator<Item = &'a [u8]> {
    split_cookies(headers).filter_map(move |cookie| match_cookie(cookie, name))
}

fn split_cookies(headers: &HeaderMap) -> impl Iterator<Item = &[u8]> {
    let fields = headers.get_all(COOKIE).into_iter();
    fields.flat_map(|field| field.as_bytes().split(|&byte| byte == b';'))
}

fn match_cookie<'a>(cookie: &'a [u8], name: &str) -> Option<&'a [u8]> {
    match cookie.trim_ascii().strip_prefix(name.as_bytes())?.trim_ascii_start() {
        [b'=', b'"', value @ .., b'"'] | [b'=', value @ ..] => Some(value),
        _ => None,
    }
}
