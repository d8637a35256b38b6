//! `cargo xtask bench chart`: the ratios in the tables of array programs, as bars.

use std::fmt::Write;
use std::fs;

use anyhow::{Context, Result};

const PAGE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../docs/performance.md");
const CHART: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../docs/performance.svg");

/// How the tables that are drawn begin.
const HEADING: &str = "| Program | NumPy | JAX | dpnp | strideq | Ratio |";

const PANEL_WIDTH: f64 = 420.0;
const ROW_HEIGHT: usize = 16;
const TOP: usize = 50;

/// Where a ratio of 1 is in a panel, and the width of a doubling.
const EVEN: f64 = 150.0;
const DOUBLING: f64 = 42.0;

/// The name and the ratio of each row, for each table.
fn tables(page: &str) -> Result<Vec<Vec<(&str, f64)>>> {
    fn row(line: &str) -> Result<(&str, f64)> {
        let cells: Vec<&str> = line.split('|').map(|cell| cell.trim().trim_matches('*')).collect();
        Ok((
            cells[1],
            cells
                .get(6)
                .and_then(|ratio| ratio.parse().ok())
                .with_context(|| format!("no ratio in {line}"))?,
        ))
    }
    let tables = page.split(HEADING).skip(1);
    tables
        .map(|rest| rest.lines().skip(2).take_while(|line| line.starts_with('|')).map(row).collect())
        .collect()
}

fn draw(page: &str) -> Result<String> {
    let mut tables = tables(page)?;
    let (width, height) = (
        PANEL_WIDTH * tables.len() as f64,
        TOP + ROW_HEIGHT * (tables.iter().map(Vec::len).max().unwrap_or(0) + 1),
    );
    let mut svg = format!(
        "<svg xmlns='http://www.w3.org/2000/svg' width='{width}' height='{height}' font-family='sans-serif' font-size='11'>\n\
         <rect width='100%' height='100%' fill='white'/>\n\
         <text x='10' y='18' font-size='13'>The fastest of NumPy, JAX and dpnp over strideq's time, on the native CPU. Right of 1 is a win.</text>\n"
    );
    for (panel, rows) in (0..).zip(&mut tables) {
        rows.sort_by(|a, b| b.1.total_cmp(&a.1));
        let x = |ratio: f64| f64::from(panel) * PANEL_WIDTH + EVEN + DOUBLING * ratio.log2();
        for mark in (0..6).map(|power| f64::from(1 << power)) {
            let (x, bottom) = (x(mark), TOP + ROW_HEIGHT * rows.len());
            writeln!(
                svg,
                "<path d='M{x} {}V{bottom}' stroke='#ccc'/><text x='{x}' y='{}' text-anchor='middle'>{mark}</text>",
                TOP - 4,
                TOP - 8
            )?;
        }
        for (y, (name, ratio)) in (TOP..).step_by(ROW_HEIGHT).zip(rows.iter()) {
            let (name, colour) = (
                name.replace('&', "&amp;").replace('<', "&lt;"),
                if *ratio < 1.0 { "#c0392b" } else { "#2471a3" },
            );
            writeln!(svg, "<text x='{:.0}' y='{}' text-anchor='end'>{name}</text>", x(0.5), y + 10)?;
            writeln!(
                svg,
                "<path d='M{} {}H{:.1}' stroke='{colour}' stroke-width='11'/>",
                x(1.0),
                y + 6,
                x(*ratio)
            )?;
            writeln!(svg, "<text x='{:.0}' y='{}'>{ratio}</text>", x(ratio.max(1.0)) + 4.0, y + 10)?;
        }
    }
    Ok(svg + "</svg>\n")
}

pub fn run() -> Result<()> {
    Ok(fs::write(CHART, draw(&fs::read_to_string(PAGE)?)?)?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_chart_has_the_figures_of_the_page() -> Result<()> {
        let page = fs::read_to_string(PAGE)?;
        assert!(!tables(&page)?.is_empty());
        assert!(draw(&page)? == fs::read_to_string(CHART)?, "run `cargo xtask bench chart`");
        Ok(())
    }
}
