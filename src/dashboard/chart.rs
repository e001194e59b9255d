//! Bar charts, laid out for `templates/chart.html`: each bucket is one unit wide, and the scale is 100 high.

use super::{
    format::{format_number, format_seconds},
    links,
};
use crate::{
    control::overview::{AttemptStats, Period, StatsBucket},
    model::Scope,
};

pub struct Chart {
    pub title: &'static str,
    /// The main value and its label.
    pub headline: (String, &'static str),
    pub series: Vec<Series>,
    /// From the top down.
    pub scale: [String; 3],
    pub time_labels: Vec<String>,
    pub columns: Vec<Column>,
}

impl Chart {
    pub fn is_empty(&self) -> bool {
        self.columns.iter().all(|column| column.bars.is_empty())
    }
}

pub struct Series {
    pub label: &'static str,
    /// Sets its colour.
    pub css_class: &'static str,
    value: fn(&AttemptStats) -> f64,
}

pub struct Column {
    pub tooltip: String,
    /// The jobs that ended in this bucket.
    pub link: String,
    pub bars: Vec<Bar>,
}

pub struct Bar {
    pub css_class: &'static str,
    pub top: f64,
    pub height: f64,
}

/// So that one failure beside thousands still shows.
const MIN_HEIGHT: f64 = 1.5;

struct ChartBuilder<'a> {
    buckets: &'a [StatsBucket],
    period: Period,
    scope: &'a Scope,
}

pub fn build_charts(buckets: &[StatsBucket], period: Period, scope: &Scope) -> [Chart; 3] {
    let mut total = AttemptStats::default();
    buckets.iter().for_each(|bucket| total.add(&bucket.stats));
    let builder = ChartBuilder { buckets, period, scope };
    let series = |label, css_class, value| Series { label, css_class, value };
    let done = vec![series("done", "done", |stats| stats.done as f64)];
    let failures = vec![
        series("failed", "failed", |stats| stats.failed as f64),
        series("retried", "retried", |stats| stats.retried as f64),
    ];
    let lateness = vec![
        series("mean", "mean", AttemptStats::compute_mean_lateness),
        series("max", "max", |stats| stats.max_lateness_seconds),
    ];
    [
        builder.build_count_chart("Throughput", (format_number(total.done), "done"), done, "done"),
        builder.build_count_chart(
            "Failures",
            (format_number(total.failed), "failed permanently"),
            failures,
            "failed",
        ),
        builder.build_duration_chart(
            "Lateness",
            (format_seconds(total.compute_mean_lateness()), "on average"),
            lateness,
        ),
    ]
}

/// The least of 2, 4, 6, 8, 10, 20 and so on that is at least `value`. Its half is round too.
fn round_up(value: f64) -> f64 {
    let power = 10_f64.powf(value.max(2.).log10().floor());
    [1., 2., 4., 6., 8.]
        .into_iter()
        .map(|factor| factor * power)
        .find(|top| *top >= value.max(2.))
        .unwrap_or(10. * power)
}

impl ChartBuilder<'_> {
    /// The series are stacked.
    fn build_count_chart(
        &self,
        title: &'static str,
        headline: (String, &'static str),
        series: Vec<Series>,
        status: &str,
    ) -> Chart {
        let sum = |bucket: &StatsBucket| {
            series.iter().map(|series| (series.value)(&bucket.stats)).sum::<f64>()
        };
        let top = round_up(self.buckets.iter().map(sum).fold(0., f64::max));
        let columns = self.build_columns(&series, top, true, format_number, status);
        Chart {
            title,
            headline,
            series,
            scale: [top, top / 2., 0.].map(format_number),
            time_labels: self.build_time_labels(),
            columns,
        }
    }

    /// Each series reaches at least as high as the one before it.
    fn build_duration_chart(
        &self,
        title: &'static str,
        headline: (String, &'static str),
        series: Vec<Series>,
    ) -> Chart {
        let max_lateness =
            self.buckets.iter().map(|bucket| bucket.stats.max_lateness_seconds).fold(0., f64::max);
        let unit = [86_400., 3600., 60.]
            .into_iter()
            .find(|unit| max_lateness >= 2. * unit)
            .unwrap_or(0.001);
        let top = round_up(max_lateness / unit) * unit;
        let columns = self.build_columns(&series, top, false, format_seconds, "");
        let scale = [format_seconds(top), format_seconds(top / 2.), "0".into()];
        Chart { title, headline, series, scale, time_labels: self.build_time_labels(), columns }
    }

    fn build_columns(
        &self,
        series: &[Series],
        top: f64,
        stacked: bool,
        format_value: fn(f64) -> String,
        status: &str,
    ) -> Vec<Column> {
        let column = |bucket: &StatsBucket| {
            let (mut bars, mut tooltip, mut stack_height) =
                (Vec::new(), self.format_time(bucket) + " UTC", 0.);
            for series in series {
                let value = (series.value)(&bucket.stats);
                tooltip += &format!(" · {} {}", format_value(value), series.label);
                let height = value / top * 100. - if stacked { 0. } else { stack_height };
                if height > 0. {
                    let height = height.max(MIN_HEIGHT);
                    stack_height += height;
                    bars.push(Bar {
                        css_class: series.css_class,
                        top: 100. - stack_height,
                        height,
                    });
                }
            }
            let [start, end] =
                [bucket.start, bucket.end].map(|time| time.0.format("%FT%R").to_string());
            let filters = [("status", status), ("endedAfter", &start), ("endedBefore", &end)];
            Column { tooltip, link: links::build_scoped_url("/jobs", self.scope, &filters), bars }
        };
        self.buckets.iter().map(column).collect()
    }

    fn format_time(&self, bucket: &StatsBucket) -> String {
        bucket.start.0.format(if self.period == Period::Week { "%a %R" } else { "%R" }).to_string()
    }

    fn build_time_labels(&self) -> Vec<String> {
        let labelled = self.buckets.iter().step_by((self.buckets.len() / 3).max(1));
        labelled.map(|bucket| self.format_time(bucket)).chain(["now".into()]).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_scale_is_round_and_holds_the_highest_bar() {
        let tops = [0., 1., 3., 7., 10., 11., 450., 6001.].map(round_up);
        assert_eq!(tops, [2., 2., 4., 8., 10., 20., 600., 8000.]);
    }
}
