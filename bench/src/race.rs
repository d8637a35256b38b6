//! Timing several ways to do the same work.

use std::time::Instant;

use anyhow::{Context, Result};

const ROUNDS: usize = 15;

/// A name, and a way that returns once its work has finished and its result has been checked.
pub type Contender<'a> = (&'a str, &'a dyn Fn() -> Result<()>);

/// What a table's times are counted in.
pub struct Unit {
    /// In the plural.
    pub name: &'static str,
    /// The seconds of a whole run that make one.
    pub seconds: f64,
}

/// A run's own time.
pub const MILLISECONDS: Unit = Unit { name: "milliseconds", seconds: 1e-3 };

/// Prints each one's best and median time, and its best over that of the first. Returns the best times.
pub fn race(title: &str, unit: &Unit, contenders: &[Contender]) -> Result<Vec<f64>> {
    let mut times = vec![Vec::new(); contenders.len()];
    // Taking turns spreads the machine's noise over all. An extra first round compiles, and fills the pools.
    for round in 0..=ROUNDS {
        for (times, (name, run)) in times.iter_mut().zip(contenders) {
            let start = Instant::now();
            run().with_context(|| format!("{title}: {name}"))?;
            times.extend((round > 0).then_some(start.elapsed().as_secs_f64() / unit.seconds));
        }
    }
    times.iter_mut().for_each(|times| times.sort_by(f64::total_cmp));
    println!("\n{title}\n{:<44}{:>10}{:>10}{:>8}", unit.name, "best", "median", "ratio");
    for ((name, _), own) in contenders.iter().zip(&times) {
        println!("  {name:<42}{:>10.2}{:>10.2}{:>8.2}", own[0], own[ROUNDS / 2], own[0] / times[0][0]);
    }
    Ok(times.iter().map(|own| own[0]).collect())
}
