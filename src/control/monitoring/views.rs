//! The JSON type of a gateway process.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{engine::cluster::NodeRow, model::Timestamp};

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
#[schema(as = Gateway)]
pub struct GatewayView {
    pub id: String,
    pub name: String,
    pub started_at: Timestamp,
    pub alive: bool,
    pub leaving: bool,
    pub shards: i32,
}

impl From<NodeRow> for GatewayView {
    fn from(NodeRow { id, name, started_at, alive, leaving, shards }: NodeRow) -> Self {
        Self { id, name, started_at, alive, leaving, shards }
    }
}
