//! Charts over time, drawn on the server. Positions are percentages, so they fit any width.

use std::fmt::Write;

use html_escape::{encode_double_quoted_attribute as attribute, encode_text};
use leptos::prelude::*;

use super::{Column, link, table_of, text};

pub struct Series {
    pub name: &'static str,
    /// Its class in `charts.css`.
    pub colour: &'static str,
    /// One for each period.
    pub values: Vec<Option<f64>>,
}

pub struct Period {
    /// For the axis, and in full.
    pub tick: String,
    pub name: String,
    /// Its deliveries.
    pub path: String,
}

pub struct Chart<'a> {
    pub title: &'static str,
    pub periods: &'a [Period],
    pub series: Vec<Series>,
    /// Otherwise they are stacked bars.
    pub has_lines: bool,
    /// A value with its unit.
    pub spell: fn(f64) -> String,
}

/// The least round number that reaches `highest`, and has a round half.
fn round_top(highest: f64) -> f64 {
    let unit = 10_f64.powf(highest.log10().floor());
    let round = [1.0, 2.0, 4.0, 6.0, 8.0, 10.0]
        .into_iter()
        .map(|step| step * unit)
        .find(|top| *top >= highest);
    round.filter(|_| highest > 0.0).map_or(2.0, |top| if top == 1.0 { 2.0 } else { top })
}

impl Chart<'_> {
    fn at(&self, period: usize) -> impl Iterator<Item = (&Series, f64)> {
        self.series.iter().filter_map(move |series| Some((series, series.values[period]?)))
    }

    pub fn drawn(&self) -> AnyView {
        let height = |period| {
            self.at(period)
                .map(|(_, value)| value)
                .fold(0.0, if self.has_lines { f64::max } else { |a, b| a + b })
        };
        let top = round_top((0..self.periods.len()).map(height).fold(0.0, f64::max));
        let mut svg = String::new();
        self.draw(&mut svg, top).expect("in memory");
        let scale = [top, top / 2.0, 0.0].map(|value| view! { <span>{(self.spell)(value)}</span> });
        let keys = self
            .series
            .iter()
            .map(|series| view! { <li class=series.colour>{series.name}</li> })
            .collect_view();
        let name = format!("{}. The tables have the same figures.", self.title);
        view! {
            {(self.series.len() > 1).then(|| view! { <ul class="legend">{keys}</ul> })}
            <div class="chart" role="group" aria-label=name>
                <div class="scale" aria-hidden="true">{scale}</div>
                <svg aria-hidden="true" inner_html=svg></svg>
            </div>
        }
        .into_any()
    }

    fn draw(&self, svg: &mut String, top: f64) -> std::fmt::Result {
        let (count, width) = (self.periods.len(), 100.0 / self.periods.len() as f64);
        let (middle, level) =
            (|index| (index as f64 + 0.5) * width, |value: f64| 100.0 - value / top * 100.0);
        for y in [0, 50, 100] {
            write!(svg, r#"<line x2="100%" y1="{y}%" y2="{y}%"/>"#)?;
        }
        let every = count.div_ceil(if count > 8 { 6 } else { 8 });
        for (number, (index, period)) in
            self.periods.iter().enumerate().skip(every / 2).step_by(every).enumerate()
        {
            let (x, class, tick) = (
                middle(index),
                if number % 2 == 1 { "crowded" } else { "" },
                encode_text(&period.tick),
            );
            write!(
                svg,
                r#"<text class="{class}" x="{x:.2}%" y="100%" dy="18" text-anchor="middle">{tick}</text>"#
            )?;
        }
        for Series { colour, values, .. } in self.series.iter().rev().filter(|_| self.has_lines) {
            let mut path = String::new();
            for (index, value) in
                values.iter().enumerate().filter_map(|(index, value)| Some((index, (*value)?)))
            {
                let has = |neighbour: usize| values.get(neighbour).is_some_and(Option::is_some);
                let (x, y, goes_on) = (middle(index), level(value), has(index.wrapping_sub(1)));
                write!(path, "{}{x:.2} {y:.1}", if goes_on { "L" } else { "M" })?;
                if !goes_on && !has(index + 1) {
                    write!(svg, r#"<circle class="{colour}" cx="{x:.2}%" cy="{y:.1}%" r="3"/>"#)?;
                }
            }
            write!(
                svg,
                r#"<svg viewBox="0 0 100 100" preserveAspectRatio="none"><path class="{colour}" d="{path}"/></svg>"#
            )?;
        }
        for (index, period) in self.periods.iter().enumerate() {
            let (left, mut below, mut reading) = (index as f64 * width, 0.0, period.name.clone());
            for (Series { name, colour, .. }, value) in
                self.at(index).filter(|(_, value)| self.has_lines || *value > 0.0)
            {
                write!(reading, " · {name} {}", (self.spell)(value))?;
                below += value;
                if !self.has_lines {
                    let (x, y, wide, high) =
                        (left + width * 0.12, level(below), width * 0.76, value / top * 100.0);
                    write!(
                        svg,
                        r#"<rect class="area {colour}" x="{x:.2}%" y="{y:.2}%" width="{wide:.2}%" height="{high:.2}%"/>"#
                    )?;
                }
            }
            let (href, reading) = (link(&period.path), encode_text(&reading));
            write!(
                svg,
                r#"<a class="period" tabindex="-1" href="{}"><rect x="{left:.2}%" width="{width:.2}%" height="100%"/><text y="-10">{reading}</text></a>"#,
                attribute(&href),
            )?;
        }
        Ok(())
    }

    /// Newest first, without the periods in which nothing happened.
    pub fn tabled(&self) -> AnyView {
        let columns: Vec<Column> = [("Period", "")]
            .into_iter()
            .chain(self.series.iter().map(|series| (series.name, "number")))
            .collect();
        let busy = self
            .periods
            .iter()
            .enumerate()
            .rev()
            .filter(|(index, _)| self.at(*index).any(|(_, value)| value != 0.0));
        let row = |(index, period): (usize, &Period)| {
            let cells = self
                .series
                .iter()
                .map(|series| text(series.values[index].map(self.spell).unwrap_or_default()));
            [super::linked(&period.path, &period.name)].into_iter().chain(cells).collect()
        };
        view! { <div class="scrolls" tabindex="0" role="group" aria-label=self.title>{table_of(&columns, busy.map(row).collect())}</div> }.into_any()
    }
}

/// A part of a whole, as a row of a list with the class `bars`.
pub fn share(label: AnyView, colour: &'static str, part: i64, whole: i64) -> AnyView {
    let fraction = part as f64 / whole.max(1) as f64;
    let bar = format!(r#"<rect width="{:.2}%" height="100%"/>"#, fraction.clamp(0.0, 1.0) * 100.0);
    view! {
        <li class=colour>
            <span>{label}</span><span>{super::words::count(part)}</span><span class="muted">{super::words::percent(fraction)}</span>
            <svg aria-hidden="true" inner_html=bar></svg>
        </li>
    }
    .into_any()
}
