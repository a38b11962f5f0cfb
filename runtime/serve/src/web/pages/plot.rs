//! Draws a column for each day. It is plain HTML, so it fits any width and its labels keep their size.

use maud::{Markup, html};

use super::layout::legend;
use crate::clock;

/// One day's column: for each of its parts, the name of its style and its value. A day without data has none.
pub(super) type Column = Vec<(&'static str, f64)>;

pub(super) struct Plot<'a> {
    pub title: &'a str,
    pub first_day: i64,
    pub columns: Vec<Column>,
    pub show: fn(f64) -> String,
    /// The top of the axis, if it does not follow from the values.
    pub top: Option<f64>,
    pub legend: &'a [&'static str],
}

/// The least of 2, 4, 6, 8 and 10 times a power of ten that holds `value`, so that its half is a round number too.
fn round_up(value: f64) -> f64 {
    if value <= 0.0 {
        return 2.0;
    }
    let step = 2.0 * 10_f64.powf(value.log10().floor());
    (value / step).ceil() * step
}

impl Plot<'_> {
    pub(super) fn render(&self) -> Markup {
        let total = |column: &Column| column.iter().map(|(_, value)| value).sum::<f64>();
        let top = self.top.unwrap_or(round_up(self.columns.iter().map(total).fold(0.0, f64::max)));
        let last_day = self.first_day + self.columns.len() as i64 - 1;
        html! { figure {
            figcaption { (self.title) }
            div.plot role="img" aria-label=(self.title) {
                div.scale { @for value in [top, top / 2.0, 0.0] { span { ((self.show)(value)) } } }
                div.columns.dense[self.columns.len() > 45] { @for (day, column) in (self.first_day..).zip(&self.columns) {
                    @let value = if column.is_empty() { "no reviews".to_owned() } else { (self.show)(total(column)) };
                    div title={ (clock::date(day)) ": " (value) } {
                        @for (name, value) in column { i class=(name) style=(format!("height:{:.2}%", value / top * 100.0)) {} }
                    }
                } }
                div.days { span { (clock::date(self.first_day)) } span { (clock::date(last_day)) } }
            }
            (legend(self.legend.iter().copied()))
        } }
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn an_axis_ends_on_a_round_number() {
        assert_eq!([0.0, 1.0, 3.0, 10.0, 41.0, 950.0].map(super::round_up), [2.0, 2.0, 4.0, 20.0, 60.0, 1000.0]);
    }
}
