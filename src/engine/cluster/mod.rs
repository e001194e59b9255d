//! Membership of the cluster: the lease, wake-ups from other nodes, and repair after failures.

mod lease;
mod poller;
mod queries;
mod reconciler;
mod rescuer;

use std::time::Duration;

pub use queries::{NodeRow, delete_all_nodes, find_next_work, list_nodes, move_clock, read_clock};
use tokio::task::JoinSet;

use self::{lease::LeaseKeeper, reconciler::Reconciler, rescuer::Rescuer};
use super::{context::NodeContext, dispatch::Dispatcher};
use crate::db::DbResult;

const LEAVE_TIMEOUT: Duration = Duration::from_secs(2);

/// Acquires a lease, and spawns the cluster's tasks into `tasks`.
pub(super) async fn join(
    dispatcher: &Dispatcher,
    node_name: String,
    lease_duration: Duration,
    tasks: &mut JoinSet<()>,
) -> DbResult<()> {
    let mut lease_keeper = LeaseKeeper::new(dispatcher.clone(), node_name, lease_duration);
    lease_keeper.renew_lease().await?;
    tasks.spawn(lease_keeper.run());
    tasks.spawn(Rescuer::new(dispatcher.clone()).run());
    tasks.spawn(Reconciler::new(dispatcher.clone()).run());
    tasks.spawn(poller::run_poller(dispatcher.clone()));
    tasks.spawn(poller::send_notifications(dispatcher.context.clone()));
    tasks.spawn(poller::receive_notifications(dispatcher.context.clone()));
    Ok(())
}

pub(super) async fn leave(context: &NodeContext) -> DbResult<()> {
    let mut connection = context.database.dedicate_connection(LEAVE_TIMEOUT);
    queries::delete_node(&mut connection, context.id).await?;
    queries::send_notification(&mut connection, context.id).await
}
