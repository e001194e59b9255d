//! Collects validation problems, each with its path.

use std::cell::RefCell;

use crate::model::{Problem, quote_text};

pub const MAX_PROBLEMS: usize = 100;

/// A position in the input, at which problems can be reported.
pub struct Location<'a> {
    path: String,
    problems: &'a RefCell<Vec<Problem>>,
}

/// Runs `read` from the root of an input. Returns its value only if it reported no problem.
pub fn collect<T>(read: impl FnOnce(&Location) -> Option<T>) -> Result<T, Vec<Problem>> {
    let problems = RefCell::default();
    let value = read(&Location { path: String::new(), problems: &problems });
    let problems = problems.into_inner();
    value.filter(|_| problems.is_empty()).ok_or(problems)
}

impl Location<'_> {
    pub fn path(&self) -> &str {
        &self.path
    }

    pub fn key(&self, key: &str) -> Self {
        let is_plain = (1..=60).contains(&key.len())
            && key.chars().all(|c| c.is_alphanumeric() || "-_$".contains(c));
        let path = match self.path.as_str() {
            path if !is_plain => format!("{path}[{}]", quote_text(key)),
            "" => key.to_owned(),
            path => format!("{path}.{key}"),
        };
        Self { path, problems: self.problems }
    }

    pub fn index(&self, index: usize) -> Self {
        Self { path: format!("{}[{index}]", self.path), problems: self.problems }
    }

    /// Whether further problems would go unreported, so that validation can stop.
    pub fn is_full(&self) -> bool {
        self.problems.borrow().len() > MAX_PROBLEMS
    }

    pub fn report(&self, message: impl ToString) {
        let mut problems = self.problems.borrow_mut();
        match problems.len() {
            ..MAX_PROBLEMS => problems.push(Problem::new(&self.path, message)),
            MAX_PROBLEMS => {
                let notice = format!("only the first {MAX_PROBLEMS} problems are listed");
                problems.push(Problem::new("", notice));
            }
            _ => {}
        }
    }

    /// Reports a problem and returns `None`.
    pub fn reject<T>(&self, message: impl ToString) -> Option<T> {
        self.report(message);
        None
    }

    pub fn report_if_error<T>(&self, checked: Result<T, impl ToString>) -> Option<T> {
        checked.map_err(|cause| self.report(cause)).ok()
    }
}
