//! Ties Rust's enums to Postgres's.
//!
//! sqlx knows a type by the name that the session prints, which lacks the schema if that is on the
//! search path, as it is for a role named `onegate`. Deriving `Type` would accept only one spelling.

use sqlx::{
    Postgres, Type,
    postgres::{PgHasArrayType, PgTypeInfo},
};

use crate::model::{JobKind, JobStatus, Role, Trigger};

macro_rules! stored_as {
    ($enum:ty, $name:literal) => {
        impl Type<Postgres> for $enum {
            fn type_info() -> PgTypeInfo {
                PgTypeInfo::with_name(concat!("onegate.", $name))
            }

            fn compatible(column: &PgTypeInfo) -> bool {
                *column == Self::type_info() || *column == PgTypeInfo::with_name($name)
            }
        }

        impl PgHasArrayType for $enum {
            fn array_type_info() -> PgTypeInfo {
                PgTypeInfo::array_of(concat!("onegate.", $name))
            }

            fn array_compatible(column: &PgTypeInfo) -> bool {
                *column == Self::array_type_info() || *column == PgTypeInfo::array_of($name)
            }
        }
    };
}

stored_as!(JobKind, "job_kind");
stored_as!(JobStatus, "job_status");
stored_as!(Role, "token_role");
stored_as!(Trigger, "job_trigger");
