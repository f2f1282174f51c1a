//! The loops over rows, compiled for each generation of processor and chosen at run time.
//!
//! A matrix of rows has one contiguous line for each class. Sums keep a fixed number of lanes, and
//! `ln` and `exp` have no branches, so that the compiler can vectorise them.

use multiversion::multiversion;
use ndarray::{Array1, Array2, ArrayView1};

const LANES: usize = 16;
/// Rows worked on at once, so that they stay in the first cache.
const BLOCK: usize = 512;
/// From this many classes on, a general matrix product beats dot products.
const MANY: usize = 12;

/// The elements of a vector that was built in order.
pub fn slice<S: ndarray::Data<Elem = f64>>(vector: &ndarray::ArrayBase<S, ndarray::Ix1>) -> &[f64] {
    vector.as_slice().expect("vectors are contiguous")
}

/// The line of each class.
pub fn lines(rows: &Array2<f64>) -> impl ExactSizeIterator<Item = &[f64]> + Clone {
    let all = rows.as_slice().expect("matrices of rows are in standard order");
    (0..rows.nrows()).map(move |class| &all[class * rows.ncols()..][..rows.ncols()])
}

/// The natural logarithm of a positive, normal number, within 10⁻¹⁵ of its size.
#[inline(always)]
pub fn ln(x: f64) -> f64 {
    // x = 2ᵉ·m with m in [√½, √2), and ln m = 2 artanh((m − 1)/(m + 1)) as a series.
    const ROOT_HALF: u64 = 0x3fe6_a09e_667f_3bcd;
    const TWO_TO_52: f64 = (1u64 << 52) as f64;
    let moved = x.to_bits().wrapping_add(1f64.to_bits() - ROOT_HALF);
    let exponent = f64::from_bits(TWO_TO_52.to_bits() | (moved >> 52)) - (TWO_TO_52 + 1023.0);
    let mantissa = f64::from_bits((moved & ((1 << 52) - 1)) + ROOT_HALF);
    let t = (mantissa - 1.0) / (mantissa + 1.0);
    let series =
        [17.0, 15.0, 13.0, 11.0, 9.0, 7.0, 5.0, 3.0, 1.0].iter().fold(0.0, |sum, odd| sum * (t * t) + 2.0 / odd);
    exponent * std::f64::consts::LN_2 + t * series
}

/// eˣ for x ≤ 0, within 10⁻¹² of its size, and never under e⁻²⁰⁰, so that products of a few stay normal.
#[inline(always)]
pub fn exp(x: f64) -> f64 {
    // Adding this rounds to a whole number, which is then in the low bits.
    const ROUND: f64 = 1.5 * (1u64 << 52) as f64;
    let x = if x < -200.0 { -200.0 } else { x };
    let whole = x * std::f64::consts::LOG2_E + ROUND;
    let rest = x - (whole - ROUND) * std::f64::consts::LN_2;
    const FACTORIALS: [f64; 11] = [3_628_800.0, 362_880.0, 40_320.0, 5_040.0, 720.0, 120.0, 24.0, 6.0, 2.0, 1.0, 1.0];
    FACTORIALS.iter().fold(0.0, |sum, factorial| sum * rest + 1.0 / factorial)
        * f64::from_bits(whole.to_bits().wrapping_add(1023) << 52)
}

/// Σ term(aᵢ, bᵢ).
#[inline(always)]
fn total(a: &[f64], b: &[f64], term: impl Fn(f64, f64) -> f64) -> f64 {
    let (a_lanes, a_rest) = a.as_chunks::<LANES>();
    let (b_lanes, b_rest) = b[..a.len()].as_chunks::<LANES>();
    let mut sums = [0.0; LANES];
    for (a, b) in a_lanes.iter().zip(b_lanes) {
        for lane in 0..LANES {
            sums[lane] += term(a[lane], b[lane]);
        }
    }
    let quarters: [f64; 4] =
        std::array::from_fn(|lane| (sums[lane] + sums[lane + 4]) + (sums[lane + 8] + sums[lane + 12]));
    a_rest.iter().zip(b_rest).fold(quarters.iter().sum(), |sum, (&a, &b)| sum + term(a, b))
}

#[multiversion(targets("x86_64+avx512f+avx512dq+avx512vl", "x86_64+avx2+fma"))]
pub fn dot(a: &[f64], b: &[f64]) -> f64 {
    total(a, b, |a, b| a * b)
}

/// Σ wᵢ ln(offset + slope·xᵢ).
#[multiversion(targets("x86_64+avx512f+avx512dq+avx512vl", "x86_64+avx2+fma"))]
pub fn log_sum(weights: &[f64], x: &[f64], offset: f64, slope: f64) -> f64 {
    let mut logs = [0.0; 64];
    let blocks = weights.chunks(logs.len()).zip(x.chunks(logs.len())).map(|(weights, x)| {
        for (log, x) in logs.iter_mut().zip(x) {
            let value = offset + slope * x;
            *log = ln(if value > 1e-300 { value } else { 1e-300 });
        }
        total(weights, &logs, |a, b| a * b)
    });
    let mut sum = 0.0;
    for block in blocks {
        sum += block;
    }
    sum
}

/// Adds slope · ln(x + floor) to each of `sums`.
#[multiversion(targets("x86_64+avx512f+avx512dq+avx512vl", "x86_64+avx2+fma"))]
pub fn add_logs(sums: &mut [f64], x: &[f64], floor: f64, slope: f64) {
    for (sum, x) in sums.iter_mut().zip(x) {
        *sum += slope * ln(x + floor);
    }
}

/// Turns each row of logits into probabilities.
#[multiversion(targets("x86_64+avx512f+avx512dq+avx512vl", "x86_64+avx2+fma"))]
pub fn softmax(rows: &mut Array2<f64>) {
    let count = rows.ncols();
    let all = rows.as_slice_mut().expect("matrices of rows are in standard order");
    for from in (0..count).step_by(BLOCK) {
        let to = count.min(from + BLOCK);
        let mut tops = [f64::MIN; BLOCK];
        let mut sums = [0.0; BLOCK];
        for line in all.chunks_exact(count) {
            for (top, &x) in tops.iter_mut().zip(&line[from..to]) {
                *top = if x > *top { x } else { *top };
            }
        }
        for line in all.chunks_exact_mut(count) {
            for ((x, top), sum) in line[from..to].iter_mut().zip(&tops).zip(&mut sums) {
                *x = exp(*x - top);
                *sum += *x;
            }
        }
        for sum in &mut sums[..to - from] {
            *sum = 1.0 / *sum;
        }
        for line in all.chunks_exact_mut(count) {
            for (x, scale) in line[from..to].iter_mut().zip(&sums) {
                *x *= scale;
            }
        }
    }
}

/// For each row, Σ factors[c] · row[c].
#[multiversion(targets("x86_64+avx512f+avx512dq+avx512vl", "x86_64+avx2+fma"))]
pub fn mix(rows: &Array2<f64>, factors: ArrayView1<f64>) -> Array1<f64> {
    let mut mixed = vec![0.0; rows.ncols()];
    for (block, sums) in mixed.chunks_mut(4 * BLOCK).enumerate() {
        for (line, &factor) in lines(rows).zip(&factors) {
            for (sum, x) in sums.iter_mut().zip(&line[4 * BLOCK * block..]) {
                *sum += factor * x;
            }
        }
    }
    mixed.into()
}

/// For each class, Σ weights[i] · rowᵢ[class].
pub fn weigh(rows: &Array2<f64>, weights: &Array1<f64>) -> Array1<f64> {
    lines(rows).map(|line| dot(line, slice(weights))).collect()
}

/// Σ weights[i] · rowᵢ rowᵢᵀ.
#[multiversion(targets("x86_64+avx512f+avx512dq+avx512vl", "x86_64+avx2+fma"))]
pub fn gram(rows: &Array2<f64>, weights: &Array1<f64>) -> Array2<f64> {
    let (classes, count) = rows.dim();
    let mut product = Array2::zeros((classes, classes));
    let mut weighted = vec![0.0; BLOCK.min(count) * classes];
    for from in (0..count).step_by(BLOCK) {
        let block = from..count.min(from + BLOCK);
        for (weighted, line) in weighted.chunks_exact_mut(block.len()).zip(lines(rows)) {
            for ((weighted, x), weight) in
                weighted.iter_mut().zip(&line[block.clone()]).zip(&slice(weights)[block.clone()])
            {
                *weighted = x * weight;
            }
        }
        if classes >= MANY {
            super::linear::add_lower_product(&mut product, &weighted, rows, block);
            continue;
        }
        for (i, weighted) in weighted.chunks_exact(block.len()).take(classes).enumerate() {
            for (j, other) in lines(rows).take(i + 1).enumerate() {
                product[[i, j]] += total(weighted, &other[block.clone()], |a, b| a * b);
            }
        }
    }
    for (i, j) in (0..classes).flat_map(|i| (0..i).map(move |j| (i, j))) {
        product[[j, i]] = product[[i, j]];
    }
    product
}

/// For each row, its highest value and the first class that has it.
#[multiversion(targets("x86_64+avx512f+avx512dq+avx512vl", "x86_64+avx2+fma"))]
pub fn tops(rows: &Array2<f64>) -> (Vec<f64>, Vec<usize>) {
    let mut values = vec![f64::MIN; rows.ncols()];
    let mut classes = vec![0; rows.ncols()];
    for (class, line) in lines(rows).enumerate() {
        for ((top, at), &x) in values.iter_mut().zip(&mut classes).zip(line) {
            (*top, *at) = if x > *top { (x, class) } else { (*top, *at) };
        }
    }
    (values, classes)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ln_and_exp_agree_with_the_standard_library() {
        for step in 0..=20_000 {
            let x = -f64::from(step) / 100.0;
            assert!((exp(x) / x.exp() - 1.0).abs() < 1e-12, "exp({x})");
            for y in [x.exp(), 1.0 - x, 1.0 + x / 1e9] {
                assert!((ln(y) - y.ln()).abs() <= 2e-15 * y.ln().abs(), "ln({y})");
            }
        }
    }

    #[test]
    fn gram_equals_the_plain_product_for_few_and_many_classes() {
        for classes in [2, 5, MANY + 3] {
            let rows = Array2::from_shape_fn((classes, 1_100), |(c, i)| ((c * 31 + i * 17) % 101) as f64 / 101.0);
            let weights = Array1::from_shape_fn(1_100, |i| (i % 7) as f64);
            let plain = (&rows * &weights).dot(&rows.t());
            assert!((gram(&rows, &weights) - plain).iter().all(|error| error.abs() < 1e-9));
        }
    }
}
