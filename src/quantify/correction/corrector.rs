//! The correction of one window as if only the class mix had moved, and the tests of whether it has.
//!
//! SLD is precise where the calibration is right, and PACC is unbiased where it is not. Both match the
//! window's mean to a mix of class means. Here a class's distribution blends its labelled rows with
//! all rows weighted by their posteriors, leaning on the labelled ones as there are more of them.

use ndarray::{Array1, Array2, Axis};

use crate::numeric::Unsolved;
use crate::numeric::kernels::{gram, mix, weigh};
use crate::numeric::linear::{Cholesky, outer};
use crate::numeric::simplex::minimise;
use crate::quantify::correction::bins::Bins;
use crate::quantify::methods::gls::{Statistic, noise_weights};
use crate::quantify::methods::sld::{Likelihood, SldSolution};
use crate::quantify::reference::labelled::LabelledRows;
use crate::quantify::reference::weights::{EXACT, kish};

/// The calibrated model of a class counts for this many of its labelled rows.
const MODEL_ROWS: f64 = 200.0;

/// Calibrated rows of a window.
#[derive(Clone, Debug)]
pub struct CalibratedWindow<'a> {
    pub rows: Array2<f64>,
    pub weights: &'a Array1<f64>,
    /// The fit test's bin of each row.
    pub bins: Vec<usize>,
}

/// One window under pure prior shift, before any shrinking.
#[derive(Clone, Debug)]
pub struct Correction {
    pub events: f64,
    /// The mean calibrated posterior: the best answer if the class mix has not moved.
    pub uncorrected: Array1<f64>,
    pub sld: SldSolution,
    pub corrected: Array1<f64>,
    /// Of `corrected`.
    pub covariance: Array2<f64>,
    /// The part of that covariance which more events would remove.
    pub variance_from_events: f64,
    /// Chi-square per degree of freedom, beyond chance, that no class mix explains.
    pub misfit: f64,
    /// 1/events + 1/reference rows, which turns a chi-square into a distance.
    pub resolution: f64,
    /// Chi-square per degree of freedom of "the class mix is still the reference's".
    pub shift_statistic: f64,
}

/// The calibrated reference.
#[derive(Clone, Debug)]
pub struct Corrector {
    /// Weights sum to `size`.
    rows: LabelledRows,
    within: Array1<f64>,
    row_bins: Vec<usize>,
    pub bins: Bins,
    /// Line `c` is the histogram of class `c`'s labelled rows.
    pub histograms: Array2<f64>,
    /// The mean posterior. Dividing by it, not by the label shares, gives likelihood ratios even where
    /// the calibration's biases were shrunk.
    pub prior: Array1<f64>,
    /// Effective rows: in all, behind `prior`, and in each class.
    size: f64,
    prior_size: f64,
    pub counts: Array1<f64>,
    /// How far each class's distribution is its labelled rows.
    labelled: Array1<f64>,
    second: Array2<f64>,
}

impl Corrector {
    /// `counts` are the effective rows of each class. Where the scores are not `trusted` as posteriors,
    /// only labelled rows describe a class.
    pub fn new(
        raw: LabelledRows,
        counts: Array1<f64>,
        calibrate: impl Fn(&Array2<f64>) -> Array2<f64>,
        trusted: bool,
    ) -> Self {
        let size = kish(raw.weights.iter().copied());
        let (posteriors, weights) = (calibrate(&raw.scores), &raw.weights * (size / raw.weights.sum()));
        let prior = weigh(&posteriors, &weights) / size;
        let departures = posteriors.rows().into_iter().zip(&prior).map(|(line, &mean)| (&line - mean).pow2());
        let spread = departures.fold(Array1::from_elem(weights.len(), 1e-12), |sum, each| sum + each);
        drop(posteriors);
        let prior_size = size * weights.dot(&spread) / weights.pow2().dot(&spread);

        let raw = LabelledRows { weights, ..raw }.binned();
        let rows =
            LabelledRows { scores: calibrate(&raw.scores), labels: raw.labels.clone(), weights: raw.weights.clone() };
        let bins = Bins::fit(&raw, &rows.scores);
        let (row_bins, within) = (bins.of(&raw.scores, &rows.scores), rows.within());
        let mut histograms = Array2::zeros((rows.classes(), bins.count()));
        (0..rows.rows()).for_each(|row| histograms[[rows.labels[row], row_bins[row]]] += within[row]);

        let labelled = if trusted { &counts / (&counts + MODEL_ROWS) } else { Array1::ones(counts.len()) };
        let second = gram(&rows.scores, &rows.weights);
        Self { rows, within, row_bins, bins, histograms, prior, size, prior_size, counts, labelled, second }
    }

    /// With no reference, the window's own posteriors must describe the classes.
    pub fn without_rows(prior: Array1<f64>) -> Self {
        let classes = prior.len();
        Self {
            rows: LabelledRows { scores: Array2::zeros((classes, 0)), labels: Vec::new(), weights: Array1::zeros(0) },
            within: Array1::zeros(0),
            row_bins: Vec::new(),
            bins: Bins::default(),
            histograms: Array2::ones((classes, 1)),
            prior,
            size: 0.0,
            prior_size: EXACT,
            counts: Array1::from_elem(classes, EXACT),
            labelled: Array1::zeros(classes),
            second: Array2::zeros((classes, classes)),
        }
    }

    pub fn correct(&self, window: &CalibratedWindow) -> Result<Correction, Unsolved> {
        let (events, classes) = (window.weights.sum(), self.prior.len() as f64);
        let resolution = 1.0 / events + if self.size > 0.0 { 1.0 / self.size } else { 0.0 };
        let sld =
            Likelihood { rows: &window.rows, weights: window.weights, prior: &self.prior }.maximise(None).checked()?;
        let distributions = ClassDistributions::new(self, window, &sld.shares);

        // Posteriors moved to the answer are the most informative statistic. The pivot stays a noise's
        // width off the boundary, where they would say nothing of a class.
        let pivot = (&sld.shares + 2.0 * resolution.sqrt() / classes) / &self.prior;
        let noise_weights = noise_weights(&sld.shares, events, &self.counts);
        let (means, second, observed) = distributions.moments(&pivot, &noise_weights);
        let (corrected, covariance) = Statistic { means: &means, observed: &observed }.unmix(
            second,
            &noise_weights,
            &sld.shares,
            &self.counts,
        )?;

        let uncorrected = weigh(&window.rows, window.weights) / events;
        Ok(Correction {
            events,
            variance_from_events: 1.0 / (1.0 + events * (sld.shares.pow2() / &self.counts).sum()),
            misfit: self.misfit(window, &distributions, &corrected)?,
            shift_statistic: self.shift_statistic(window, &uncorrected)?,
            uncorrected,
            sld,
            corrected,
            covariance,
            resolution,
        })
    }

    /// The window's histogram against the best mix of the classes' histograms.
    fn misfit(
        &self,
        window: &CalibratedWindow,
        distributions: &ClassDistributions,
        shares: &Array1<f64>,
    ) -> Result<f64, Unsolved> {
        if self.bins.count() <= shares.len() {
            return Ok(0.0);
        }
        let (events, model) = (window.weights.sum(), distributions.histograms());
        let seen = self.bins.histogram(&window.bins, window.weights) / events;
        let variance = ((mix(&model, shares.view()) + &seen) / 2.0 + 1e-6) / events
            + mix(&model, (shares.pow2() / &self.counts).view());
        let precision = variance.recip();
        let nearest = minimise(&gram(&model, &precision), &weigh(&model, &(&seen * &precision)))?;
        let residual = &seen - &mix(&model, nearest.view());
        let freedom = (seen.len() - shares.len()) as f64;
        Ok((residual.pow2().dot(&precision) / freedom - 1.0 - 3.0 * (2.0 / freedom).sqrt()).max(0.0))
    }

    /// A two-sample test of the mean posterior, in all classes at once or in any one.
    fn shift_statistic(&self, window: &CalibratedWindow, uncorrected: &Array1<f64>) -> Result<f64, Unsolved> {
        let (events, classes) = (window.weights.sum(), uncorrected.len() as f64);
        let (mean, change) =
            ((uncorrected * events + &self.prior * self.size) / (events + self.size), uncorrected - &self.prior);
        let pooled = (&self.second + &gram(&window.rows, window.weights)) / (events + self.size)
            - outer(mean.view(), mean.view());
        // Posteriors sum to 1. The constant fills that direction, in which there is no change to test.
        let chance =
            (&pooled + &(Array2::<f64>::eye(uncorrected.len()) * 1e-12)) * (1.0 / events + 1.0 / self.prior_size);
        let together = change.dot(&Cholesky::new(&(&chance + chance.diag().sum()))?.solve(&change)?) / (classes - 1.0);
        let alone = (change.pow2() / chance.diag()).fold(0.0, |top: f64, &x| top.max(x)) / (4.0 * classes.ln());
        Ok(together.max(alone))
    }

    /// The variance of a class's posterior, over that of its label.
    pub fn efficiency(&self, class: usize) -> f64 {
        let share = self.prior[class];
        ((self.second[[class, class]] / self.size - share * share) / (share * (1.0 - share))).clamp(1e-3, 1.0)
    }

    /// Pairs of classes whose mean posteriors differ by little, and by no more than chance.
    pub fn indistinguishable(&self) -> Vec<(usize, usize)> {
        let classes = self.prior.len();
        let (weights, rows) = (Array1::zeros(0), Array2::zeros((classes, 0)));
        let empty = CalibratedWindow { rows, weights: &weights, bins: Vec::new() };
        let (means, ..) =
            ClassDistributions::new(self, &empty, &self.prior).moments(&self.prior.recip(), &Array1::zeros(classes));
        let pairs = (0..classes).flat_map(|i| (0..i).map(move |j| (j, i)));
        let alike = |&(i, j): &(usize, usize)| {
            let (right, wrong) = (means[[i, i]] + means[[j, j]], means[[i, j]] + means[[j, i]]);
            (right - wrong).abs() / (right + wrong) < (4.0 / self.counts[i] + 4.0 / self.counts[j]).clamp(1e-3, 0.05)
        };
        pairs.filter(alike).collect()
    }
}

/// Each class's distribution over the rows of the reference and the window.
///
/// Row `i` has the mass `gain[c] · reach[i] · posterior[c]` in class `c`, and a labelled row has
/// `labelled[c] · within[i]` more in its own.
struct ClassDistributions<'a> {
    corrector: &'a Corrector,
    /// The reference's rows, their bins and their reach; then the window's.
    parts: [(&'a Array2<f64>, &'a [usize], Array1<f64>); 2],
    window_weights: &'a Array1<f64>,
    gain: Array1<f64>,
}

impl<'a> ClassDistributions<'a> {
    fn new(corrector: &'a Corrector, window: &'a CalibratedWindow, shares: &Array1<f64>) -> Self {
        let pooled = shares * window.weights.sum() / &corrector.prior + corrector.size + 1e-9;
        let part = |rows: &'a Array2<f64>, bins: &'a [usize], weights: &Array1<f64>| {
            (rows, bins, weights / mix(rows, pooled.view()))
        };
        let parts = [
            part(&corrector.rows.scores, &corrector.row_bins, &corrector.rows.weights),
            part(&window.rows, &window.bins, window.weights),
        ];
        let mass = weigh(parts[0].0, &parts[0].2) + weigh(parts[1].0, &parts[1].2);
        Self { corrector, parts, window_weights: window.weights, gain: (1.0 - &corrector.labelled) / mass }
    }

    /// For the posteriors re-weighted by `pivot`: each class's mean, Σ load꜀ · E꜀[xxᵀ], and the window's mean.
    fn moments(&self, pivot: &Array1<f64>, noise_weights: &Array1<f64>) -> (Array2<f64>, Array2<f64>, Array1<f64>) {
        let Corrector { rows: reference, within, labelled, .. } = self.corrector;
        let [(_, _, reference_reach), (window, _, window_reach)] = &self.parts;
        let scales = [&reference.scores, *window].map(|rows| mix(rows, pivot.view()).recip());

        let implied =
            gram(&reference.scores, &(reference_reach * &scales[0])) + gram(window, &(window_reach * &scales[1]));
        let means = (implied * &self.gain + reference.class_sums(&(within * &scales[0])) * labelled)
            * pivot.view().insert_axis(Axis(1));

        let (implied_loads, labelled_loads) = (&self.gain * noise_weights, labelled * noise_weights);
        let mut mass = mix(&reference.scores, implied_loads.view()) * reference_reach;
        mass.iter_mut()
            .zip(within)
            .zip(&reference.labels)
            .for_each(|((mass, within), &label)| *mass += within * labelled_loads[label]);
        let window_mass = mix(window, implied_loads.view()) * window_reach;
        let second =
            gram(&reference.scores, &(mass * scales[0].pow2())) + gram(window, &(window_mass * scales[1].pow2()));

        let observed = weigh(window, &(self.window_weights * &scales[1])) * pivot / self.window_weights.sum();
        (means, second * outer(pivot.view(), pivot.view()), observed)
    }

    /// Line `c` is class `c`'s histogram over the fit test's bins.
    fn histograms(&self) -> Array2<f64> {
        let Corrector { bins, histograms, labelled, .. } = self.corrector;
        let [reference, window] =
            self.parts.each_ref().map(|(rows, of_rows, reach)| bins.histograms(of_rows, rows, reach));
        (reference + window) * self.gain.view().insert_axis(Axis(1))
            + histograms * &labelled.view().insert_axis(Axis(1))
    }
}
