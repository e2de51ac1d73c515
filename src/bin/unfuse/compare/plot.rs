//! Charts as inline SVG, which the page's style sheet colours.

use maud::{Markup, html};

use super::wording::number;

const WIDTH: f64 = 520.0;
const LEFT: f64 = 58.0;
const RIGHT: f64 = WIDTH - 12.0;
const TOP: f64 = 18.0;
const BOTTOM: f64 = 178.0;
const HEIGHT: f64 = 240.0;
/// With more bars than this, only some are labelled.
const LABELLED: usize = 12;

pub struct Bar {
    /// Under the bar.
    pub label: String,
    /// Shown on hovering.
    pub meaning: String,
    pub count: usize,
    pub is_grave: bool,
}

pub fn bar_chart(caption: &str, axis: &str, bars: &[Bar]) -> Markup {
    // Even, so that the middle rule has a whole number.
    let scale = bars.iter().map(|bar| bar.count).max().unwrap_or(0).max(1).next_multiple_of(2);
    let y = |count: usize| BOTTOM - (BOTTOM - TOP) * count as f64 / scale as f64;
    let pitch = (RIGHT - LEFT) / bars.len() as f64;
    let width = (pitch * 0.8).min(56.0);
    let few = bars.len() <= LABELLED;
    let label_step = if few { 1 } else { bars.len().div_ceil(4) };
    let is_crowded = few && bars.len() > 7;
    let at = |position: f64| format!("{position:.1}");
    html! {
        figure {
            figcaption { (caption) }
            svg viewBox={ "0 0 " (WIDTH) " " (HEIGHT) } role="img" aria-label=(caption) {
                @for count in [0, scale / 2, scale] {
                    line x1=(LEFT) x2=(RIGHT) y1=(at(y(count))) y2=(at(y(count))) {}
                    text.scale x=(LEFT - 6.0) y=(at(y(count) + 4.0)) { (number(count)) }
                }
                @for (n, bar) in bars.iter().enumerate() {
                    @let middle = LEFT + pitch * (n as f64 + 0.5);
                    // One element among millions must still show.
                    @let top = y(bar.count).min(BOTTOM - 2.0);
                    @if bar.count > 0 {
                        rect.grave[bar.is_grave] x=(at(middle - width / 2.0)) y=(at(top))
                            width=(at(width)) height=(at(BOTTOM - top)) {
                            title { (bar.meaning) ": " (number(bar.count)) }
                        }
                        @if few { text x=(at(middle)) y=(at(top - 4.0)) { (number(bar.count)) } }
                    }
                    @if n % label_step == 0 {
                        @let row = if is_crowded && n % 2 == 1 { 30.0 } else { 16.0 };
                        text x=(at(middle)) y=(BOTTOM + row) { (bar.label) }
                    }
                }
                text.axis x=(LEFT.midpoint(RIGHT)) y=(HEIGHT - 12.0) { (axis) }
            }
        }
    }
}

pub struct Point {
    pub launch: u64,
    /// Up to 1.
    pub error: f64,
    /// Shown on hovering.
    pub meaning: String,
}

/// The errors on a logarithmic scale, over all the launches.
pub fn growth_chart(caption: &str, launches: u64, points: &[Point]) -> Markup {
    const LEAST: f64 = 1e-18;
    let power = |point: &Point| point.error.max(LEAST).log10();
    let low = points.iter().map(power).fold(0.0, f64::min).floor();
    let high = points.iter().map(power).fold(low + 1.0, f64::max).ceil();
    let last = points.last().map_or(launches, |point| point.launch.max(launches));
    let x = |launch: u64| LEFT + (RIGHT - LEFT) * (launch as f64 - 0.5) / last as f64;
    let y = |power: f64| BOTTOM - (BOTTOM - TOP) * (power - low) / (high - low);
    let path = points.iter().map(|own| format!("{:.1},{:.1} ", x(own.launch), y(power(own))));
    let rules = (low as i32..=high as i32).step_by(1 + (high - low) as usize / 8);
    let labels = (1..=last).step_by(last.div_ceil(5) as usize);
    html! {
        figure {
            figcaption { (caption) }
            svg viewBox={ "0 0 " (WIDTH) " " (HEIGHT) } role="img" aria-label=(caption) {
                @for power in rules {
                    @let at = y(power.into()).round();
                    line x1=(LEFT) x2=(RIGHT) y1=(at) y2=(at) {}
                    text.scale x=(LEFT - 6.0) y=(at + 4.0) { "1e" (power) }
                }
                polyline points=(String::from_iter(path)) {}
                @for point in points {
                    circle cx=(x(point.launch).round()) cy=(y(power(point)).round()) r="2.5" { title { (point.meaning) } }
                }
                @for launch in labels { text x=(x(launch).round()) y=(BOTTOM + 16.0) { (number(launch as usize)) } }
                text.axis x=(LEFT.midpoint(RIGHT)) y=(HEIGHT - 12.0) { "launch" }
            }
        }
    }
}
