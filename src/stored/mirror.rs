//! Conversion between the types that the algorithms use and the stored structs.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use ndarray::Array1;

use crate::model::record::{Direction, Movement, Shift, ShiftKind, ShiftState};
use crate::model::series::Series;

/// A type that is stored as `S`.
pub trait Mirror<S>: Sized {
    fn to_stored(&self) -> S;
    fn from_stored(stored: S) -> Self;
}

/// Implements [`Mirror`] for a struct with the same fields as the stored one, an enum with the same variants, or a
/// wrapper that is stored as its contents. A list that leaves out a field of either side does not compile.
macro_rules! mirror {
    (struct $own:ident as $stored:ident { $($field:ident),+ $(,)? }) => {
        impl $crate::stored::Mirror<$crate::stored::$stored> for $own {
            fn to_stored(&self) -> $crate::stored::$stored {
                $crate::stored::$stored { $($field: $crate::stored::Mirror::to_stored(&self.$field)),+ }
            }

            fn from_stored(stored: $crate::stored::$stored) -> Self {
                Self { $($field: $crate::stored::Mirror::from_stored(stored.$field)),+ }
            }
        }
    };
    (enum $own:ident as $stored:ident { $($variant:ident),+ $(,)? }) => {
        impl $crate::stored::Mirror<$crate::stored::$stored> for $own {
            fn to_stored(&self) -> $crate::stored::$stored {
                match self {
                    $(Self::$variant => $crate::stored::$stored::$variant),+
                }
            }

            fn from_stored(stored: $crate::stored::$stored) -> Self {
                match stored {
                    $($crate::stored::$stored::$variant => Self::$variant),+
                }
            }
        }
    };
    (wrapper $own:ident as $stored:ty) => {
        impl $crate::stored::Mirror<$stored> for $own {
            fn to_stored(&self) -> $stored {
                $crate::stored::Mirror::to_stored(&self.0)
            }

            fn from_stored(stored: $stored) -> Self {
                Self($crate::stored::Mirror::from_stored(stored))
            }
        }
    };
}

pub(crate) use mirror;

// The types of `model`, which cannot import this module

mirror!(struct Shift as Shift { state, movement, began, detected, ended, fired_as });
mirror!(struct Movement as Movement { class, direction, from, to });
mirror!(enum ShiftState as ShiftState { Firing, Resolved, Adopted });
mirror!(enum ShiftKind as ShiftKind { Prior, Scores });
mirror!(enum Direction as Direction { Up, Down });

impl Mirror<super::Series> for Series {
    fn to_stored(&self) -> super::Series {
        match self {
            Self::All => super::Series::All,
            Self::Segment { column, value } => {
                super::Series::Segment { column: column.to_string(), value: value.to_string() }
            }
        }
    }

    fn from_stored(stored: super::Series) -> Self {
        match stored {
            super::Series::All => Self::All,
            super::Series::Segment { column, value } => Self::Segment { column: column.into(), value: value.into() },
        }
    }
}

// Plain values and containers

macro_rules! stored_as_they_are {
    ($($plain:ty),+) => {$(
        impl Mirror<$plain> for $plain {
            #[inline]
            fn to_stored(&self) -> Self {
                Clone::clone(self)
            }

            #[inline]
            fn from_stored(stored: Self) -> Self {
                stored
            }
        }
    )+};
}

stored_as_they_are!(bool, u16, u32, u64, u128, usize, i32, i64, f32, f64, String);

macro_rules! stored_as_lists {
    ($($list:ty),+) => {$(
        impl<S, T: Mirror<S>> Mirror<Vec<S>> for $list {
            fn to_stored(&self) -> Vec<S> {
                self.iter().map(T::to_stored).collect()
            }

            fn from_stored(stored: Vec<S>) -> Self {
                stored.into_iter().map(T::from_stored).collect()
            }
        }
    )+};
}

stored_as_lists!(Vec<T>, Box<[T]>, VecDeque<T>);

impl Mirror<String> for Arc<str> {
    fn to_stored(&self) -> String {
        self.to_string()
    }

    fn from_stored(stored: String) -> Self {
        stored.into()
    }
}

impl Mirror<super::Vector> for Array1<f64> {
    fn to_stored(&self) -> super::Vector {
        super::Vector { layout: 1, length: self.len(), values: self.to_vec() }
    }

    fn from_stored(stored: super::Vector) -> Self {
        stored.values.into()
    }
}

impl<S, T: Mirror<S>> Mirror<Option<S>> for Option<T> {
    fn to_stored(&self) -> Option<S> {
        self.as_ref().map(T::to_stored)
    }

    fn from_stored(stored: Option<S>) -> Self {
        stored.map(T::from_stored)
    }
}

/// An array whose length no longer is the stored one does not compile.
impl<S, T: Mirror<S>, const N: usize> Mirror<[S; N]> for [T; N] {
    fn to_stored(&self) -> [S; N] {
        self.each_ref().map(T::to_stored)
    }

    fn from_stored(stored: [S; N]) -> Self {
        stored.map(T::from_stored)
    }
}

impl<SK, SV, K: Mirror<SK> + Ord, V: Mirror<SV>> Mirror<Vec<(SK, SV)>> for BTreeMap<K, V> {
    fn to_stored(&self) -> Vec<(SK, SV)> {
        self.iter().map(|(key, value)| (key.to_stored(), value.to_stored())).collect()
    }

    fn from_stored(stored: Vec<(SK, SV)>) -> Self {
        stored.into_iter().map(<(K, V)>::from_stored).collect()
    }
}

impl<SA, SB, A: Mirror<SA>, B: Mirror<SB>> Mirror<(SA, SB)> for (A, B) {
    fn to_stored(&self) -> (SA, SB) {
        (self.0.to_stored(), self.1.to_stored())
    }

    fn from_stored(stored: (SA, SB)) -> Self {
        (A::from_stored(stored.0), B::from_stored(stored.1))
    }
}

impl<SA, SB, SC, A: Mirror<SA>, B: Mirror<SB>, C: Mirror<SC>> Mirror<(SA, SB, SC)> for (A, B, C) {
    fn to_stored(&self) -> (SA, SB, SC) {
        (self.0.to_stored(), self.1.to_stored(), self.2.to_stored())
    }

    fn from_stored(stored: (SA, SB, SC)) -> Self {
        (A::from_stored(stored.0), B::from_stored(stored.1), C::from_stored(stored.2))
    }
}
