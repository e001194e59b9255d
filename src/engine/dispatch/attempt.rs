//! Sends one job to its app.

use std::{
    pin::{Pin, pin},
    time::{Duration, Instant},
};

use tokio::time::Sleep;

use super::{
    Dispatcher,
    completion::{AttemptResult, PendingCompletion},
    response::read_response,
    state::Start,
};
use crate::{
    engine::retry_policy::{Exchange, classify_health},
    model::{Delivery, Timestamp},
    net::client::{Body, NetworkScope, Route, SendError},
    protocol::{job_request, job_response::truncate_message},
};

/// The timeout of one attempt.
pub struct Deadline<'a>(Pin<&'a mut Sleep>);

pub struct DeadlineExceeded;

impl Deadline<'_> {
    pub async fn limit<T>(
        &mut self,
        future: impl Future<Output = T>,
    ) -> Result<T, DeadlineExceeded> {
        tokio::select! {
            biased;
            output = future => Ok(output),
            () = &mut self.0 => Err(DeadlineExceeded),
        }
    }

    /// Runs `future` without counting its time, which is the gateway's and not the app's.
    pub async fn exclude<T>(&mut self, future: impl Future<Output = T>) -> T {
        let started_at = Instant::now();
        let output = future.await;
        let extended = self.0.deadline() + started_at.elapsed();
        self.0.as_mut().reset(extended);
        output
    }
}

/// Makes attempts for as long as each one's slot has a next job, which saves a task for each.
pub async fn run_attempts(dispatcher: Dispatcher, first: Start) {
    let clock = &dispatcher.context.clock;
    let mut grace_period_over = pin!(dispatcher.grace_period_over.child_token().cancelled_owned());
    // Resetting a timer costs far less than creating one.
    let mut timer = pin!(tokio::time::sleep(Duration::ZERO));
    let mut next = Some(first);
    while let Some(start) = next {
        let (started_at, start_instant) = (clock.now(), Instant::now());
        let policy = &start.queue.rules().policy;
        timer.as_mut().reset((start_instant + policy.timeout()).into());
        let result = {
            let exchange =
                pin!(send_job(&dispatcher, &start, started_at, Deadline(timer.as_mut())));
            tokio::select! {
                biased;
                result = exchange => result.unwrap_or_else(|_| AttemptResult::timed_out(policy.timeout_seconds)),
                () = &mut grace_period_over => AttemptResult::interrupted(),
            }
        };

        let (health, duration) = (classify_health(result.exchange), start_instant.elapsed());
        let (circuit_change, mut actions) = dispatcher
            .compute_actions(|state, now| state.finish_attempt(&start, health, duration, now));
        let mut completion = PendingCompletion::after_attempt(
            start.queue,
            start.job,
            result,
            started_at,
            duration,
            clock.now(),
        );
        completion.is_own_attempt = true;
        completion.circuit_change = circuit_change;
        dispatcher.completions.submit(completion);
        // Taking one of several would start it out of order.
        next = if actions.starts.len() == 1 { actions.starts.pop() } else { None };
        dispatcher.execute_actions(actions);
    }
}

async fn send_job(
    dispatcher: &Dispatcher,
    Start { queue, job }: &Start,
    started_at: Timestamp,
    mut deadline: Deadline<'_>,
) -> Result<AttemptResult, DeadlineExceeded> {
    let build_request = || {
        let request =
            job_request::build(job, queue, started_at, dispatcher.context.clock.real_now());
        request.map(|request| request.map(Body::from))
    };
    let mut request = match build_request() {
        Ok(request) => request,
        Err(error) => return Ok(AttemptResult::without_response(Exchange::NoConnection, error)),
    };
    // A job that may not be repeated must not risk an idle connection that is just being closed.
    let fresh_connection = queue.rules().policy.delivery == Delivery::AtMostOnce;
    let route = Route { scope: NetworkScope::AppNetworks, fresh_connection };
    let url = &queue.installation.environment.url;
    let sent = {
        let sending = pin!(
            dispatcher.egress.send_with_retry(url, &mut request, route, || build_request().ok())
        );
        deadline.limit(sending).await?
    };
    match sent {
        Ok(response) => read_response(dispatcher, &queue.installation, response, deadline).await,
        Err(error) => {
            let may_have_arrived = !matches!(error, SendError::NoConnection(_));
            let exchange = if may_have_arrived { Exchange::Broken } else { Exchange::NoConnection };
            Ok(AttemptResult::without_response(exchange, truncate_message(&error.to_string())))
        }
    }
}
