//! Markdown, printed row by row as the figures come in.

/// Starts a table, whose rows are then printed with `row!`.
pub fn start(title: &str, columns: &[&str]) {
    println!("\n{title}\n\n| {} |\n|{}", columns.join(" | "), "---|".repeat(columns.len()));
}

/// Takes the cells as one format string, with bars between them.
macro_rules! row {
    ($($cells:tt)+) => {
        println!("| {} |", format_args!($($cells)+))
    };
}
pub(crate) use row;
