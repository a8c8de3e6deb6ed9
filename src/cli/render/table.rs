use std::fmt::Display;

use anstyle::Style;

use crate::cli::console::{FAINT, paint};

/// A wider cell overflows in its own row, instead of pushing every row apart.
const WIDEST_COLUMN: usize = 64;

pub struct Cell {
    style: Style,
    lines: Vec<String>,
}

impl Cell {
    pub fn new(style: Style, text: impl Display) -> Self {
        Self { style, lines: text.to_string().lines().map(str::to_owned).collect() }
    }
}

/// Empty without rows.
pub fn table(headings: &[&str], mut rows: Vec<Vec<Cell>>) -> String {
    if rows.is_empty() {
        return String::new();
    }
    rows.insert(0, headings.iter().map(|heading| Cell::new(FAINT, heading)).collect());
    let width = |column: usize| {
        rows.iter()
            .flat_map(|row| &row[column].lines)
            .map(|line| line.chars().count())
            .filter(|width| *width <= WIDEST_COLUMN)
            .max()
    };
    let widths: Vec<_> = (0..headings.len()).map(|column| width(column).unwrap_or(0)).collect();
    let mut lines = Vec::new();
    for row in &rows {
        for index in 0..row.iter().map(|cell| cell.lines.len()).max().unwrap_or(0) {
            let cell = |(cell, width): (&Cell, &usize)| match cell.lines.get(index) {
                Some(text) => paint(cell.style, text) + &" ".repeat(width.saturating_sub(text.chars().count())),
                None => " ".repeat(*width),
            };
            lines.push(row.iter().zip(&widths).map(cell).collect::<Vec<_>>().join("  ").trim_end().to_owned());
        }
    }
    lines.join("\n")
}
