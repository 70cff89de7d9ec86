//! Interleaves runs, and prints their medians beside a baseline's.

/// A figure that each run gives.
pub struct Column {
    pub title: &'static str,
    pub with_ratio: bool,
}

pub const fn compared(title: &'static str) -> Column {
    Column { title, with_ratio: true }
}

pub const fn plain(title: &'static str) -> Column {
    Column { title, with_ratio: false }
}

pub fn quantile(values: &mut [f64], fraction: f64) -> f64 {
    values.sort_unstable_by(f64::total_cmp);
    values[((values.len() - 1) as f64 * fraction).round() as usize]
}

pub struct Table<'a> {
    pub title: &'a str,
    pub columns: &'a [Column],
    pub names: Vec<&'a str>,
    pub baseline: &'a str,
    pub rounds: usize,
}

impl Table<'_> {
    /// Runs each name once a round, starting one further on each time.
    pub fn measure(&self, mut run: impl FnMut(usize) -> Vec<f64>) {
        let mut runs = vec![Vec::new(); self.names.len()];
        for turn in (0..self.rounds).flat_map(|round| (0..self.names.len()).map(move |at| round + at)) {
            let index = turn % self.names.len();
            runs[index].push(run(index));
        }
        let median = |index: usize, column: usize| {
            quantile(&mut runs[index].iter().map(|run| run[column]).collect::<Vec<_>>(), 0.5)
        };
        let baseline = self.names.iter().position(|name| *name == self.baseline).unwrap();
        println!("{} (median of {} runs; ratios against {})", self.title, self.rounds, self.baseline);
        println!(
            "  {:<14}{}",
            "",
            self.columns.iter().map(|column| format!("{:>22}", column.title)).collect::<String>()
        );
        for (index, name) in self.names.iter().enumerate() {
            let cell = |(at, column): (usize, &Column)| match median(index, at) {
                value if value.is_nan() => format!("{:>22}", "-"),
                value if column.with_ratio => format!("{value:>13.1}{:>8.3}x", value / median(baseline, at)),
                value => format!("{value:>22.1}"),
            };
            println!("  {name:<14}{}", self.columns.iter().enumerate().map(cell).collect::<String>());
        }
        println!();
    }
}
