//! Drawing labelled rows to chosen shares, for evaluation, the multi-label regression and the demo.

use rand::{RngExt, SeedableRng};
use rand_distr::weighted::WeightedAliasIndex;
use rand_distr::{Distribution, Exp1};

use crate::model::reference::Reference;
use crate::quantify::reference::weights::relative;
use crate::summary::{Shape, Summary, origin};

/// A generator whose sequence is the same on every platform.
pub type Random = rand_xoshiro::Xoshiro256PlusPlus;

pub fn seeded(seed: u64) -> Random {
    Random::seed_from_u64(seed)
}

/// Shares that are uniform on the simplex.
pub fn uniform_shares(classes: usize, random: &mut Random) -> Vec<f64> {
    let gaps: Vec<f64> = (0..classes).map(|_| Exp1.sample(random)).collect();
    let total: f64 = gaps.iter().sum();
    gaps.iter().map(|gap| gap / total).collect()
}

/// Rows of a reference in groups, each drawn from with replacement and in proportion to its weights.
#[derive(Debug)]
pub struct StratifiedSampler(Vec<Option<Stratum>>);

/// The rows of one group, and the odds of drawing each.
#[derive(Debug)]
struct Stratum {
    rows: Vec<usize>,
    odds: WeightedAliasIndex<f64>,
}

impl Stratum {
    /// `None` without rows.
    fn of(reference: &Reference, rows: Vec<usize>) -> Option<Self> {
        let weights = relative(rows.iter().map(|&row| reference.weight(row)));
        let odds = WeightedAliasIndex::new(weights.to_vec()).ok()?;
        Some(Self { rows, odds })
    }
}

impl StratifiedSampler {
    /// `group` says which of the `groups` each of the rows is in.
    pub fn new(
        reference: &Reference,
        rows: impl IntoIterator<Item = usize>,
        groups: usize,
        group: impl Fn(usize) -> usize,
    ) -> Self {
        let mut members = vec![Vec::new(); groups];
        for row in rows {
            members[group(row)].push(row);
        }
        Self(members.into_iter().map(|rows| Stratum::of(reference, rows)).collect())
    }

    /// One group for each class.
    pub fn by_class(reference: &Reference) -> Self {
        Self::new(reference, 0..reference.rows(), reference.classes(), |row| reference.label(row))
    }

    /// Two groups: the rows without a label, and those with it.
    pub fn by_label(reference: &Reference, rows: impl IntoIterator<Item = usize>, label: usize) -> Self {
        Self::new(reference, rows, 2, |row| usize::from(reference.labels(row).contains(&(label as u16))))
    }

    /// `size` rows with these shares of the groups, rounded at random to whole rows. An empty group gives none.
    pub fn draw(&self, shares: &[f64], size: usize, random: &mut Random) -> Vec<usize> {
        let mut rows = Vec::with_capacity(size);
        let mut due = random.random::<f64>();
        let mut given = 0;
        for (stratum, share) in self.0.iter().zip(shares) {
            due += share * size as f64;
            let count = (due as usize).min(size).saturating_sub(given);
            given += count;
            if let Some(stratum) = stratum {
                rows.extend((0..count).map(|_| stratum.rows[stratum.odds.sample(random)]));
            }
        }
        rows
    }
}

/// The summary of these rows, as if each were an event.
pub fn summarise(reference: &Reference, shape: Shape, rows: &[usize]) -> Summary {
    let mut summary = Summary::new(shape);
    for (&row, offset) in rows.iter().zip(0..) {
        summary.add(shape, reference.posteriors(row), origin(0, offset, 0));
    }
    summary
}

/// The share of these rows that has each class or label.
pub fn true_shares(reference: &Reference, rows: &[usize]) -> Vec<f64> {
    let mut shares = vec![0.0; reference.classes()];
    for &label in rows.iter().flat_map(|&row| reference.labels(row)) {
        shares[usize::from(label)] += 1.0;
    }
    shares.iter().map(|count| count / rows.len() as f64).collect()
}
