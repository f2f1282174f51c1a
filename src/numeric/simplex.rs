//! Quadratic programs over the probability simplex.

use ndarray::{Array1, Array2, array};

use super::linear::Cholesky;
use super::{Unsolved, finite};

/// A point counts as the minimum if it is within this part of the problem's scale of it.
const GAP: f64 = 1e-6;

/// The `p` ≥ 0 with Σp = 1 that minimises ½ pᵀAp − bᵀp, for a positive semi-definite `A`.
///
/// Block principal pivoting (Júdice and Pires, 1994): solve on the free classes, then swap every class
/// that breaks its condition. Where that stops helping it swaps one at a time, which always ends.
pub fn minimise(a: &Array2<f64>, b: &Array1<f64>) -> Result<Array1<f64>, Unsolved> {
    let p = minimise_from(a, b, vec![true; b.len()])?;
    // By convexity, no point is lower than this one by more than the steepest slope toward a corner.
    let gradient = a.dot(&p) - b;
    let gap = gradient.dot(&p) - gradient.fold(f64::MAX, |least, &x| least.min(x));
    let scale = a.diag().iter().chain(b).fold(0.0, |top: f64, x| top.max(x.abs()));
    if gap <= GAP * scale { Ok(p) } else { Err(Unsolved::NoShares) }
}

/// The same, given a guess of which classes are above zero. At least one must be.
///
/// It may stop short of the minimum, so the caller must check what the point is worth.
pub fn minimise_from(a: &Array2<f64>, b: &Array1<f64>, mut free: Vec<bool>) -> Result<Array1<f64>, Unsolved> {
    finite(a.iter().chain(b))?;
    let size = b.len();
    if size == 2 {
        return minimise_of_two(a, b);
    }
    // A constant added to A changes nothing on the simplex, and fills the direction that it rules out.
    let constant = a.diag().fold(f64::MAX, |least, &x| least.min(x)).max(1e-9 * a.diag().sum() / size as f64);
    let tolerance = 1e-12 * b.fold(constant, |top, x| top.max(x.abs()));
    let mut p = Array1::zeros(size);
    let mut fewest = usize::MAX;
    let mut patience = 0;
    for _ in 0..100 + 4 * size.min(100) {
        let chosen: Vec<usize> = (0..size).filter(|&class| free[class]).collect();
        let factor = Cholesky::new(&free_block(a, &chosen, constant))?;
        let unconstrained = factor.solve(&chosen.iter().map(|&class| b[class]).collect())?;
        let unit = factor.solve(&Array1::ones(chosen.len()))?;
        let multiplier = (1.0 - unconstrained.sum()) / unit.sum();
        p.fill(0.0);
        for (&class, share) in chosen.iter().zip(unconstrained + unit * multiplier) {
            p[class] = share;
        }

        let slack = |class: usize| a.row(class).dot(&p) + constant - b[class] - multiplier;
        let wrong: Vec<usize> =
            (0..size).filter(|&class| if free[class] { p[class] < 0.0 } else { slack(class) < -tolerance }).collect();
        if wrong.is_empty() {
            break;
        }
        if wrong.len() < fewest {
            fewest = wrong.len();
            patience = 3;
        } else {
            patience -= 1;
        }
        let swaps = if patience > 0 { size } else { 1 };
        for &class in wrong.iter().rev().take(swaps) {
            free[class] = !free[class];
        }
    }
    normalised(p)
}

/// With two classes the objective is a parabola in the second share. A slight ridge puts a flat one's minimum at ½.
fn minimise_of_two(a: &Array2<f64>, b: &Array1<f64>) -> Result<Array1<f64>, Unsolved> {
    let curvature = a[[0, 0]] - 2.0 * a[[0, 1]] + a[[1, 1]];
    let slope = b[1] - b[0] + a[[0, 0]] - a[[0, 1]];
    let ridge = 1e-13 * (a[[0, 0]] + a[[1, 1]]) + 1e-300;
    let second = ((slope + ridge / 2.0) / (curvature.max(0.0) + ridge)).clamp(0.0, 1.0);
    finite([&second])?;
    Ok(array![1.0 - second, second])
}

/// The lines and columns of `a` for the chosen classes, plus `constant` and a slight ridge.
fn free_block(a: &Array2<f64>, chosen: &[usize], constant: f64) -> Array2<f64> {
    let mut block = Array2::zeros((chosen.len(), chosen.len()));
    for (place, (mut line, &class)) in block.rows_mut().into_iter().zip(chosen).enumerate() {
        let whole = a.row(class);
        for (entry, &other) in line.iter_mut().zip(chosen) {
            *entry = whole[other] + constant;
        }
        line[place] += 1e-13 * whole[class];
    }
    block
}

/// The nearest point of the simplex.
pub fn project(point: &Array1<f64>) -> Result<Array1<f64>, Unsolved> {
    let mut sorted = point.to_vec();
    sorted.sort_by(|a, b| b.total_cmp(a));
    let cuts = sorted.iter().zip(1..).scan(-1.0, |sum, (x, count)| {
        *sum += x;
        Some(*sum / f64::from(count))
    });
    let cut = cuts.fold(f64::MIN, f64::max);
    normalised(point - cut)
}

/// The positive parts, scaled to sum to 1.
pub fn normalised(mut values: Array1<f64>) -> Result<Array1<f64>, Unsolved> {
    finite(&values)?;
    values.mapv_inplace(|x| x.max(0.0));
    let total = values.sum();
    if total > 0.0 && total.is_finite() { Ok(values / total) } else { Err(Unsolved::NoShares) }
}
