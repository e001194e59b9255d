//! Reads an app's response to a job within its tenant's share of memory, and admits its effects.
//!
//! A tenant over its share is not rejected: its response stays unread, and its slot taken, until
//! earlier ones are committed.

use std::{sync::Arc, time::Duration};

use http::Response;
use http_body::Body;

use super::{
    Dispatcher,
    attempt::{Deadline, DeadlineExceeded},
    completion::AttemptResult,
};
use crate::{
    engine::{
        enqueue::{NewJob, StoreJobsError},
        retry_policy::Exchange,
    },
    fairness::{FairSemaphore, Permit, TenantKey},
    model::Installation,
    net::client::{BodyEnd, ResponseBody, read_until_length},
    protocol::{
        enqueue::{EnqueueParser, MAX_BATCH_JOBS},
        job_response::{AttemptReport, Effects, ResponseHead, truncate_message},
    },
};

/// A response without effects up to this size needs no permit: the number of attempts bounds those.
const UNMETERED_BYTES: usize = 8 << 10;
const MAX_SMALL_RESPONSE_BYTES: usize = 256 << 10;
const MIN_FOLLOW_UP_BYTES: usize = r#"{"queue":"q"},"#.len();
const ERROR_BACKOFF: Duration = Duration::from_millis(500);

/// Two budgets by size, so that large responses, however slow, never delay a small one. A response
/// holds its permit until its transition is committed.
pub struct ResponseMemory {
    small_responses: FairSemaphore,
    large_responses: FairSemaphore,
}

impl Default for ResponseMemory {
    fn default() -> Self {
        Self {
            small_responses: FairSemaphore::new(32 << 20),
            large_responses: FairSemaphore::new(64 << 20),
        }
    }
}

impl ResponseMemory {
    /// Waits for memory for a response of `length` bytes, and for the follow-ups that it can contain.
    async fn reserve(
        &self,
        installation: &Installation,
        head: &ResponseHead,
        length: usize,
    ) -> Permit {
        let max_follow_ups =
            if head.has_effects { MAX_BATCH_JOBS.min(length / MIN_FOLLOW_UP_BYTES) } else { 0 };
        let amount = length + max_follow_ups * NewJob::OVERHEAD_BYTES;
        let budget = if length <= MAX_SMALL_RESPONSE_BYTES {
            &self.small_responses
        } else {
            &self.large_responses
        };
        budget.acquire(TenantKey::of(installation), amount as u64).await
    }
}

pub async fn read_response(
    dispatcher: &Dispatcher,
    installation: &Arc<Installation>,
    response: Response<ResponseBody>,
    mut deadline: Deadline<'_>,
) -> Result<AttemptResult, DeadlineExceeded> {
    let real_now = dispatcher.context.clock.real_now();
    let head = ResponseHead::parse(response.status(), response.headers(), real_now);
    let (mut body, mut bytes, limit) = (response.into_body(), Vec::new(), head.body_limit());
    let reserve_memory =
        |length| Box::pin(dispatcher.response_memory.reserve(installation, &head, length));
    // A body of unknown length is read in stages, so that a short one never reserves the limit.
    let declared_length = body.size_hint().exact().map(|length| length.min(limit as u64) as usize);
    let stages = declared_length
        .map_or([UNMETERED_BYTES, MAX_SMALL_RESPONSE_BYTES, limit], |length| [length; 3]);
    let (mut memory, mut end) = (None, BodyEnd::Truncated);
    for length in stages {
        if length > UNMETERED_BYTES {
            memory = Some(deadline.exclude(reserve_memory(length)).await);
            bytes.reserve_exact(length.saturating_sub(bytes.len()));
        }
        end = deadline.limit(read_until_length(&mut body, &mut bytes, length)).await?;
        if declared_length.is_some() || !matches!(end, BodyEnd::Truncated) {
            break;
        }
    }
    drop(body);
    bytes.truncate(limit);
    if head.has_effects && memory.is_none() {
        memory = Some(deadline.exclude(reserve_memory(bytes.len())).await);
    }

    let mut result =
        AttemptResult::from_response(head, AttemptReport::parse(&head, &bytes), memory);
    let admitted = match end {
        _ if !head.has_effects => Ok(()),
        BodyEnd::Failed(_) => {
            Err((Exchange::Broken, "the connection closed before the end of the body".into()))
        }
        end => {
            let bytes = matches!(end, BodyEnd::Complete).then_some(bytes);
            Box::pin(admit_effects(dispatcher, installation, bytes, &mut result)).await
        }
    };
    if let Err((exchange, cause)) = admitted {
        result.exchange = exchange;
        result.report.error =
            Some(truncate_message(&format!("the response's effects were not applied: {cause}")));
    }
    Ok(result)
}

/// Adds the effects in `body`, which is unset if it exceeds the size limit, to `result`.
async fn admit_effects(
    dispatcher: &Dispatcher,
    installation: &Arc<Installation>,
    body: Option<Vec<u8>>,
    result: &mut AttemptResult,
) -> Result<(), (Exchange, String)> {
    // The handler may know queues that were deployed while it ran.
    let current = dispatcher.context.catalog.read().get_installation(installation.id).cloned();
    let installation = current.unwrap_or_else(|| installation.clone());
    let parser = EnqueueParser { installation, now: dispatcher.context.clock.now() };
    let effects = Effects::parse(body.as_deref(), &parser)
        .map_err(|error| (Exchange::InvalidEffects, error.to_string()))?;
    drop(body);

    // One follow-up only replaces the job that ends, so a chain of jobs never stops at the limit.
    while effects.enqueue.len() > 1 && result.permits.pending.is_none() {
        match dispatcher
            .admission
            .reserve_pending(&parser.installation, effects.enqueue.len())
            .await
        {
            Ok(permit) => result.permits.pending = Some(permit),
            Err(StoreJobsError::Rejected(error)) => {
                return Err((Exchange::ExceedsMaxPending, error.to_string()));
            }
            Err(StoreJobsError::Database(error)) => {
                tracing::debug!(%error, "cannot count pending jobs; retrying");
                tokio::time::sleep(ERROR_BACKOFF).await;
            }
        }
    }
    result.effects = Some(effects);
    Ok(())
}
