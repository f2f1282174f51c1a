//! Symmetric matrices: ndarray's arrays, faer's factorisations.

use std::ops::Range;

use faer::linalg::matmul::triangular::{BlockStructure, matmul};
use faer::linalg::solvers::{DenseSolveCore, Llt, Solve};
use faer::{Accum, Mat, MatMut, MatRef, Par, Side};
use ndarray::{Array1, Array2, ArrayView1, Axis};

use super::{Unsolved, finite};

fn view(matrix: &Array2<f64>) -> MatRef<'_, f64> {
    let (rows, columns) = matrix.dim();
    let elements = matrix.as_slice_memory_order().expect("matrices are contiguous");
    match matrix.is_standard_layout() {
        true => MatRef::from_row_major_slice(elements, rows, columns),
        false => MatRef::from_column_major_slice(elements, rows, columns),
    }
}

/// A solver's answer, if it is finite.
fn from_faer(matrix: MatRef<f64>) -> Result<Array2<f64>, Unsolved> {
    let (rows, columns) = matrix.shape();
    let mut copy = Array2::zeros((rows, columns));
    MatMut::from_row_major_slice_mut(copy.as_slice_mut().expect("it is new"), rows, columns).copy_from(matrix);
    finite(&copy)?;
    Ok(copy)
}

/// The Cholesky factor of a positive semi-definite matrix.
pub struct Cholesky(Llt<f64>);

impl Cholesky {
    /// A matrix that is singular, or that rounding has left indefinite, gets the least ridge that serves.
    pub fn new(matrix: &Array2<f64>) -> Result<Self, Unsolved> {
        finite(matrix)?;
        let mut ridged = view(matrix).transpose().to_owned();
        let scale = matrix.diag().fold(f64::MIN_POSITIVE.sqrt(), |top, &x| top.max(x.abs()));
        for power in (-14..4).step_by(2) {
            if let Ok(factor) = ridged.llt(Side::Lower) {
                return Ok(Self(factor));
            }
            for i in 0..matrix.nrows() {
                ridged[(i, i)] += scale * 10_f64.powi(power);
            }
        }
        Err(Unsolved::NoFactor)
    }

    pub fn solve(&self, right: &Array1<f64>) -> Result<Array1<f64>, Unsolved> {
        let mut column = Mat::from_fn(right.len(), 1, |i, _| right[i]);
        self.0.solve_in_place(&mut column);
        finite(column.col(0).iter())?;
        Ok(column.col(0).iter().copied().collect())
    }

    pub fn solve_many(&self, right: &Array2<f64>) -> Result<Array2<f64>, Unsolved> {
        let mut columns = view(right).to_owned();
        self.0.solve_in_place(&mut columns);
        from_faer(columns.as_ref())
    }

    pub fn inverse(&self) -> Result<Array2<f64>, Unsolved> {
        from_faer(self.0.inverse().as_ref())
    }
}

/// The eigenvalues of a symmetric matrix, and its eigenvectors as columns.
pub fn eigen(matrix: &Array2<f64>) -> Result<(Array1<f64>, Array2<f64>), Unsolved> {
    finite(matrix)?;
    let found = view(matrix).self_adjoint_eigen(Side::Lower).map_err(|_| Unsolved::NoFactor)?;
    Ok((found.S().column_vector().iter().copied().collect(), from_faer(found.U())?))
}

/// a bᵀ.
pub fn outer(a: ArrayView1<f64>, b: ArrayView1<f64>) -> Array2<f64> {
    &a.insert_axis(Axis(1)) * &b
}

/// The covariance of shares that sum to 1, given their information matrix.
pub fn covariance_on_simplex(information: &Array2<f64>) -> Result<Array2<f64>, Unsolved> {
    let free = Cholesky::new(information)?.inverse()?;
    let totals = free.sum_axis(Axis(1));
    let covariance = free - outer(totals.view(), totals.view()) / totals.sum();
    finite(&covariance)?;
    Ok(covariance)
}

/// Adds the lower triangle of a bᵀ to `sum`, where b is these columns of `rows`, and `a` begins with a matrix like it.
pub(super) fn add_lower_product(sum: &mut Array2<f64>, a: &[f64], rows: &Array2<f64>, columns: Range<usize>) {
    let size = sum.nrows();
    let whole = BlockStructure::Rectangular;
    let a = MatRef::from_row_major_slice(&a[..size * columns.len()], size, columns.len());
    let b = view(rows).subcols(columns.start, columns.len());
    let sum = MatMut::from_row_major_slice_mut(sum.as_slice_mut().expect("in standard order"), size, size);
    matmul(sum, BlockStructure::TriangularLower, Accum::Add, a, whole, b.transpose(), whole, 1.0, Par::Seq);
}
