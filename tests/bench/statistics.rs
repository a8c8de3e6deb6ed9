//! Interleaved rounds, and what can be said of their ratios.

use std::fmt;

/// Runs each contender once in every round, and gives each one's results.
///
/// The order rotates, so that no contender always goes first, and a slow minute slows them all.
pub fn interleave<C, T>(rounds: usize, contenders: &[C], mut run: impl FnMut(&C) -> T) -> Vec<Vec<T>> {
    let mut results: Vec<_> = contenders.iter().map(|_| Vec::new()).collect();
    for round in 0..rounds {
        for turn in (round..round + contenders.len()).map(|turn| turn % contenders.len()) {
            results[turn].push(run(&contenders[turn]));
        }
    }
    results
}

/// One figure of each round, in the order of the rounds.
pub struct Sample(Vec<f64>);

impl Sample {
    pub fn of<T>(runs: impl IntoIterator<Item = T>, figure: impl FnMut(T) -> f64) -> Self {
        Self(runs.into_iter().map(figure).collect())
    }

    pub fn median(&self) -> f64 {
        let sorted = self.sorted();
        sorted[(sorted.len() - 1) / 2].midpoint(sorted[sorted.len() / 2])
    }

    pub fn max(&self) -> f64 {
        self.0.iter().copied().fold(f64::MIN, f64::max)
    }

    /// Round by round.
    pub fn over(&self, divisor: &Self) -> Ratio {
        Ratio(Self::of(self.0.iter().zip(&divisor.0), |(dividend, divisor)| dividend / divisor))
    }

    /// Holds the true median with a confidence of at least 95%, whatever the distribution. It takes six rounds.
    ///
    /// Each round is below the true median as often as a coin shows heads. So values are dropped from both ends for
    /// as long as the chance of that few heads is at most 2.5%.
    fn interval(&self) -> Option<(f64, f64)> {
        let (sorted, rounds) = (self.sorted(), self.0.len());
        let (mut exactly, mut at_most) = (0.5_f64.powi(rounds as i32), 0.0);
        let unlikely = (0..rounds).take_while(|heads| {
            at_most += exactly;
            exactly *= (rounds - heads) as f64 / (heads + 1) as f64;
            at_most <= 0.025
        });
        unlikely.last().map(|dropped| (sorted[dropped], sorted[rounds - 1 - dropped]))
    }

    fn sorted(&self) -> Vec<f64> {
        let mut values = self.0.clone();
        values.sort_by(f64::total_cmp);
        values
    }
}

/// Shown as its median, and its interval if there were enough rounds for one.
pub struct Ratio(Sample);

impl fmt::Display for Ratio {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let digits = formatter.precision().unwrap_or(2);
        write!(formatter, "{:.digits$}", self.0.median())?;
        self.0.interval().map_or(Ok(()), |(low, high)| write!(formatter, " ({low:.digits$} to {high:.digits$})"))
    }
}
