//! Giving memory back.

/// Gives back a vector's spare room. `shrink_to_fit` does not: mimalloc keeps a block that stays half full.
pub fn shrink<T: Clone>(items: &mut Vec<T>) {
    if items.capacity() > items.len() + items.len() / 16 {
        *items = items.to_vec();
    }
}
