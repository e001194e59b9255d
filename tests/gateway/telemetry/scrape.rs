//! Reading `/metrics` as Prometheus does.

use crate::harness::*;

pub async fn request_metrics(api: &Api) -> ApiResponse {
    let request = build_http_client().get(format!("{}/metrics", api.url)).bearer_auth(&api.token);
    ApiResponse::read(request.send().await.unwrap()).await.unwrap()
}

pub struct Scrape(pub String);

impl Scrape {
    pub async fn fetch(api: &Api) -> Self {
        let response = request_metrics(api).await;
        assert_eq!(response.status, 200, "{}", response.text);
        Self(response.text)
    }

    /// Scrapes until the metric, as in [`Self::sum`], satisfies `predicate`.
    pub async fn fetch_until(api: &Api, metric: &str, predicate: impl Fn(f64) -> bool) -> Self {
        let is_match = |scrape: &Self| scrape.sum(metric).is_some_and(&predicate);
        wait_until(&format!("{metric} satisfies the predicate"), async || {
            Some(Self::fetch(api).await).filter(is_match)
        })
        .await
    }

    /// The values of the series that match, as in `attempts_total outcome=done`.
    pub fn list_values(&self, metric: &str) -> Vec<f64> {
        let mut words = metric.split(' ');
        let name = format!("onegate_{}", words.next().unwrap());
        let labels: Vec<_> = words.map(|label| label.replace('=', "=\"") + "\"").collect();
        self.0
            .lines()
            .filter(|line| line.split(['{', ' ']).next() == Some(&name))
            .filter(|line| labels.iter().all(|label| line.contains(label)))
            .map(|line| line.rsplit(' ').next().unwrap().parse().unwrap())
            .collect()
    }

    pub fn sum(&self, metric: &str) -> Option<f64> {
        self.list_values(metric).into_iter().reduce(|sum, value| sum + value)
    }

    #[track_caller]
    pub fn assert_values(&self, expected: &[(&str, u32)]) {
        for (metric, value) in expected {
            assert_eq!(self.sum(metric), Some(f64::from(*value)), "{metric} in\n{}", self.0);
        }
    }
}
