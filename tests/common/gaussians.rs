//! Seeded scores with known labels.

use rand::SeedableRng;
use rand_distr::{Distribution, StandardNormal};
use rand_xoshiro::Xoshiro256PlusPlus as Random;

pub fn seeded(seed: u64) -> Random {
    Random::seed_from_u64(seed)
}

/// The exact posteriors, under equal priors, of a draw from one of some unit Gaussians.
pub fn scores(classes: usize, label: usize, random: &mut Random) -> Vec<f64> {
    const APART: f64 = 1.8;
    let mut odds = |class| {
        let noise: f64 = StandardNormal.sample(random);
        (APART * (noise + if class == label { APART } else { 0.0 })).exp()
    };
    let odds: Vec<f64> = (0..classes).map(&mut odds).collect();
    odds.iter().map(|each| each / odds.iter().sum::<f64>()).collect()
}

pub fn labelled(classes: usize, rows: usize, seed: u64) -> Vec<(Vec<f64>, usize)> {
    let mut random = seeded(seed);
    (0..rows).map(|row| (scores(classes, row % classes, &mut random), row % classes)).collect()
}
