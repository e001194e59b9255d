//! Blocks an app's responses, and releases them one at a time.

use std::sync::Arc;

use tokio::sync::Semaphore;

use crate::harness::*;

pub struct ResponseGate {
    app: App,
    permits: Arc<Semaphore>,
}

impl ResponseGate {
    /// Requests for the queue or schedule `free` pass at once.
    pub fn start(app: &App) -> Self {
        let permits = Arc::new(Semaphore::new(0));
        let handler_permits = permits.clone();
        app.handle_with(move |request| {
            let permits = handler_permits.clone();
            async move {
                if !is_exempt(&request) {
                    permits.acquire().await.unwrap().forget();
                }
                build_response(200, &[], "")
            }
        });
        Self { app: app.clone(), permits }
    }

    /// Waits until `count` requests have reached the gate, and asserts that no more have.
    pub async fn expect_arrivals(&self, count: usize) -> Vec<ReceivedRequest> {
        let arrived = wait_until(&format!("{count} requests have arrived"), async || {
            let mut arrived = self.app.requests();
            arrived.retain(|request| !is_exempt(request));
            (arrived.len() >= count).then_some(arrived)
        })
        .await;
        assert_eq!(arrived.len(), count, "too many requests are in flight");
        arrived
    }

    /// Releases `total` requests one at a time, and asserts that `in_flight` are blocked while enough remain.
    pub async fn release_all(&self, total: usize, in_flight: usize) -> Vec<ReceivedRequest> {
        for released_count in 0..total {
            self.expect_arrivals(total.min(released_count + in_flight)).await;
            self.permits.add_permits(1);
        }
        self.expect_arrivals(total).await
    }
}

fn is_exempt(request: &ReceivedRequest) -> bool {
    request.json["name"] == "free"
}
