//! The scores of two classes, binned over the logit.
//!
//! A bin is a range of the bits of the smaller score as an `f32`. Those bits are close to a
//! logarithm, so binning takes no arithmetic, and scores next to 0 and 1 keep their size. Each bin
//! also sums where in it its scores fell, and stands for them at their mean. SLD on the bins is
//! within 2·10⁻⁴ of SLD on the events.

use crate::stored::{self, Mirror, mirror};

/// From which bits on bins have which width, as a power of two: 16 bins to the octave above 2⁻⁸,
/// 8 above 2⁻¹⁶, 2 above 2⁻³⁹, and one to eight octaves below. Zero has a bin to itself.
const ZONES: [(u32, u32); 5] = [(0, 0), (1, 26), (88 << 23, 22), (111 << 23, 20), (119 << 23, 19)];

/// The first bin of each zone.
const FIRST_BINS: [u32; 5] = {
    let mut first = [0; 5];
    let mut zone = 1;
    while zone < ZONES.len() {
        let (from, width) = ZONES[zone - 1];
        first[zone] = first[zone - 1] + (ZONES[zone].0 - from).div_ceil(1 << width);
        zone += 1;
    }
    first
};

/// Bins for either class being the likelier.
const SIDE: u32 = 256;
const BINS: usize = 2 * SIDE as usize;
/// A score's place within its bin is kept to this many bits.
const PLACE_BITS: u32 = 16;
/// Events wait in a list until there are enough to be worth binning.
const BACKLOG: usize = 1_024;

/// The bin's index, and under it the place.
#[inline]
fn code(first: f64, second: f64) -> u32 {
    let bits = (first.min(second) as f32).abs().min(0.5).to_bits();
    let zone = ZONES[1..].iter().filter(|(from, _)| bits >= *from).count();
    let (from, width) = ZONES[zone];
    // Shifting the bits so that a bin is 2¹⁶ wide leaves the bin above and the place below.
    let within = ((u64::from(bits - from) << PLACE_BITS) >> width) as u32;
    ((FIRST_BINS[zone] + SIDE * u32::from(second > first)) << PLACE_BITS) + within
}

/// The number of the bin that holds two scores, rising with the second.
pub fn rank(first: f64, second: f64) -> usize {
    let index = code(first, second) >> PLACE_BITS;
    (if index < SIDE { index } else { 3 * SIDE - 1 - index }) as usize
}

#[derive(Clone, Copy, Debug)]
#[repr(Rust, packed(2))]
struct Bin {
    index: u16,
    count: u64,
    places: u64,
}

impl Mirror<stored::Bin> for Bin {
    fn to_stored(&self) -> stored::Bin {
        stored::Bin { index: self.index, count: self.count, places: self.places }
    }

    fn from_stored(stored: stored::Bin) -> Self {
        Self { index: stored.index, count: stored.count, places: stored.places }
    }
}

/// The occupied bins.
#[derive(Clone, Debug, Default)]
pub struct Histogram {
    bins: Box<[Bin]>,
    /// The codes of the events that are not yet in `bins`.
    waiting: Vec<u32>,
}

mirror!(struct Histogram as Histogram { bins, waiting });

impl Histogram {
    #[inline]
    pub fn add(&mut self, first: f64, second: f64) {
        self.waiting.push(code(first, second));
        if self.waiting.len() >= BACKLOG {
            self.rebin(None);
        }
    }

    /// A few events take less room as a list than as bins.
    pub fn settle(&mut self) {
        let most_listed = if self.bins.is_empty() { BACKLOG / 2 } else { 0 };
        if self.waiting.len() > most_listed {
            self.rebin(None);
        }
        super::shrink::shrink(&mut self.waiting);
    }

    pub fn merge(&mut self, other: &Self) {
        if other.bins.is_empty() && self.waiting.len() + other.waiting.len() < BACKLOG {
            self.waiting.extend(&other.waiting);
        } else {
            self.rebin(Some(other));
        }
    }

    fn rebin(&mut self, other: Option<&Self>) {
        let mut dense = Dense::default();
        dense.add(self);
        if let Some(other) = other {
            dense.add(other);
        }
        self.bins = dense.occupied().collect();
        self.waiting.clear();
    }

    fn entries(&self) -> impl Iterator<Item = Bin> {
        let single = |&code: &u32| Bin { index: (code >> PLACE_BITS) as u16, count: 1, places: u64::from(code as u16) };
        self.bins.iter().copied().chain(self.waiting.iter().map(single))
    }

    pub fn is_sound(&self) -> bool {
        self.entries().all(|bin| usize::from(bin.index) < BINS)
    }

    pub fn bytes(&self) -> usize {
        size_of::<Self>() + size_of_val(&*self.bins) + size_of_val(&*self.waiting)
    }
}

/// Every bin, for adding and subtracting many histograms.
#[derive(Clone, Debug)]
pub struct Dense([(u64, u64); BINS]);

impl Default for Dense {
    fn default() -> Self {
        Self([(0, 0); BINS])
    }
}

impl Dense {
    pub fn add(&mut self, histogram: &Histogram) {
        histogram.entries().for_each(|bin| {
            let (count, places) = &mut self.0[usize::from(bin.index)];
            *count += bin.count;
            *places += bin.places;
        });
    }

    pub fn subtract(&mut self, histogram: &Histogram) {
        histogram.entries().for_each(|bin| {
            let (count, places) = &mut self.0[usize::from(bin.index)];
            *count -= bin.count;
            *places -= bin.places;
        });
    }

    fn occupied(&self) -> impl Iterator<Item = Bin> {
        let all = self.0.iter().zip(0..).map(|(&(count, places), index)| Bin { index, count, places });
        all.filter(|bin| bin.count > 0)
    }

    /// The two mean scores of each occupied bin, and its count.
    pub fn rows(&self) -> impl Iterator<Item = ([f64; 2], f64)> {
        self.occupied().map(|bin| {
            let index = u32::from(bin.index) % SIDE;
            let zone = FIRST_BINS[1..].iter().filter(|&&first| index >= first).count();
            let (from, width) = ZONES[zone];
            let place = bin.places as f64 / bin.count as f64 / f64::from(1 << PLACE_BITS);
            let bits = from + ((f64::from(index - FIRST_BINS[zone]) + place) * f64::from(1 << width)) as u32;
            let smaller = f64::from(f32::from_bits(bits));
            // A score that only rounds to one half must stay on its own side of it.
            let smaller = if u32::from(bin.index) < SIDE { smaller } else { smaller.min(0.5 - 1e-12) };
            let scores = if u32::from(bin.index) < SIDE { [1.0 - smaller, smaller] } else { [smaller, 1.0 - smaller] };
            (scores, bin.count as f64)
        })
    }
}
