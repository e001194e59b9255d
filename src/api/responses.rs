//! Response shapes that several routes share.

use http::StatusCode;

pub fn select_put_status(created: bool) -> StatusCode {
    if created { StatusCode::CREATED } else { StatusCode::OK }
}

/// An item of a listing.
pub trait ListItem {
    /// The field of the response that contains the items.
    const LIST_KEY: &str;
}

/// Declares the response of a listing: `{ "<field>": [...] }`, with `nextCursor` if it is `paged`.
macro_rules! declare_listing {
    ($name:ident { $field:ident: $item:ty }) => {
        #[derive(serde::Serialize, utoipa::ToSchema)]
        struct $name {
            $field: Vec<$item>,
        }

        impl crate::api::ListItem for $item {
            const LIST_KEY: &str = stringify!($field);
        }
    };
    (paged $name:ident { $field:ident: $item:ty }) => {
        #[derive(serde::Serialize, utoipa::ToSchema)]
        #[serde(rename_all = "camelCase")]
        struct $name {
            $field: Vec<$item>,
            /// Null on the last page.
            next_cursor: Option<String>,
        }

        impl crate::api::ListItem for $item {
            const LIST_KEY: &str = stringify!($field);
        }

        impl From<crate::control::Page<$item>> for $name {
            fn from(page: crate::control::Page<$item>) -> Self {
                Self { $field: page.items, next_cursor: page.next_cursor }
            }
        }
    };
}
pub(super) use declare_listing;
