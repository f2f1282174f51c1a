//! ACC (Forman, 2005) and PACC (Bella et al., 2010): the shares p that solve q = Mp.
//!
//! q is the window's mean decision for ACC, and its mean score for PACC. Column `c` of M is that mean in class `c`.

use ndarray::{Array1, Array2};

use crate::numeric::Unsolved;
use crate::numeric::simplex::minimise;

/// The matrix M, ready to be solved for any window.
#[derive(Clone, Debug)]
pub struct ClassMeans {
    pub means: Array2<f64>,
    /// MᵀM.
    normal: Array2<f64>,
}

impl ClassMeans {
    pub fn new(means: Array2<f64>) -> Self {
        Self { normal: means.t().dot(&means), means }
    }

    /// The least-squares solution on the simplex, with ½ pᵀRp added for a `penalty` R.
    pub fn solve(&self, observed: &Array1<f64>, penalty: Option<&Array2<f64>>) -> Result<Array1<f64>, Unsolved> {
        let slope = self.means.t().dot(observed);
        match penalty {
            Some(penalty) => minimise(&(&self.normal + &(penalty / 2.0)), &slope),
            None => minimise(&self.normal, &slope),
        }
    }
}
