//! Typed ids, so that one kind cannot be passed as another.

use serde::{Deserialize, Serialize};
use uuid::Uuid;

macro_rules! id {
    ($(#[$meta:meta])* $name:ident($inner:ty)) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[derive(Serialize, Deserialize, sqlx::Type, utoipa::ToSchema)]
        #[serde(transparent)]
        #[sqlx(transparent)]
        pub struct $name(pub $inner);

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                self.0.fmt(f)
            }
        }
    };
}

id!(EnvironmentId(i64));
id!(InstallationId(i64));
id!(QueueId(i64));
id!(JobTypeId(i64));
id!(PortalId(Uuid));
id!(TokenId(Uuid));
id!(JobId(Uuid));
id!(
    /// One gateway process. A restart makes a new one.
    NodeId(i64)
);
id!(
    /// Marks the rows that one statement claimed. An outcome counts only while its row shows it.
    ClaimToken(i64)
);
id!(
    /// A group of installations that one node owns at a time.
    Shard(i16)
);
id!(
    /// The installations whose job rows are stored together. A hot statement touches one group.
    ShardGroup(i16)
);

impl ShardGroup {
    /// The group of every installation.
    pub const DEFAULT: Self = Self(0);
}

impl JobId {
    /// Time-ordered, so that inserts stay at the end of the id indexes.
    pub fn generate() -> Self {
        Self(Uuid::now_v7())
    }

    /// The id of this job's `index`th follow-up, which its handler can compute before responding.
    pub fn derive_follow_up_id(self, index: usize) -> Self {
        Self(Uuid::new_v5(&self.0, index.to_string().as_bytes()))
    }
}
