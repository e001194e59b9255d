//! Cursor pagination of listings.

use serde::{Deserialize, Serialize};
use utoipa::IntoParams;

use super::{ControlError, ControlResult};

const MAX_PAGE_SIZE: u32 = 1000;
/// A page of jobs or audit entries ends with the row whose payload takes it to this size.
pub(super) const MAX_PAGE_BYTES: i64 = 4 << 20;

/// The number of rows to fetch: one more than the page holds, to learn whether a page follows.
pub(super) fn compute_row_limit(limit: Option<u32>, default: u32) -> ControlResult<i64> {
    match limit.unwrap_or(default) {
        limit @ 1..=MAX_PAGE_SIZE => Ok(i64::from(limit) + 1),
        _ => Err(ControlError::invalid("limit", format!("must be from 1 to {MAX_PAGE_SIZE}"))),
    }
}

#[derive(Default, Serialize, Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct NameQuery {
    /// Part of a name.
    pub search: Option<String>,
    /// 1 to 1,000, which is the default.
    pub limit: Option<u32>,
    /// The previous page's `nextCursor`.
    pub cursor: Option<String>,
}

/// Selects rows of a listing that is ordered by name.
pub(super) struct NameRange {
    /// A substring of the name.
    pub search: String,
    /// The exclusive lower bound of the name.
    pub after: String,
    pub row_limit: i64,
}

impl NameRange {
    pub const ALL: Self = Self { search: String::new(), after: String::new(), row_limit: i64::MAX };
}

impl NameQuery {
    pub(super) fn into_range(self) -> ControlResult<NameRange> {
        Ok(NameRange {
            search: self.search.unwrap_or_default(),
            after: self.cursor.unwrap_or_default(),
            row_limit: compute_row_limit(self.limit, MAX_PAGE_SIZE)?,
        })
    }
}

pub struct Page<T> {
    pub items: Vec<T>,
    pub next_cursor: Option<String>,
}

impl<T> Page<T> {
    /// `rows` were fetched with `row_limit`; see [`compute_row_limit`].
    pub(super) fn new(rows: Vec<T>, row_limit: i64, to_cursor: impl Fn(&T) -> String) -> Self {
        Self::with_byte_limit(rows, row_limit, |_| 0, to_cursor)
    }

    /// For a query that also stops at [`MAX_PAGE_BYTES`]. The next page may then be empty.
    pub(super) fn with_byte_limit(
        mut rows: Vec<T>,
        row_limit: i64,
        count_bytes: impl Fn(&T) -> i64,
        to_cursor: impl Fn(&T) -> String,
    ) -> Self {
        let has_next = rows.len() as i64 == row_limit && rows.pop().is_some()
            || rows.iter().map(count_bytes).sum::<i64>() >= MAX_PAGE_BYTES;
        Self { next_cursor: rows.last().filter(|_| has_next).map(to_cursor), items: rows }
    }

    pub(super) fn map<U>(self, convert: impl FnMut(T) -> U) -> Page<U> {
        Page { items: self.items.into_iter().map(convert).collect(), next_cursor: self.next_cursor }
    }
}
