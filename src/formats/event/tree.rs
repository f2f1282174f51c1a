//! What a record holds at and beside its scores' path, kept until all of it has been seen.
//!
//! Fields come in any order, and what a number means may depend on a name that follows it.

use super::keys::Key;
use crate::formats::sink::Scalar;
use crate::model::limits;

/// The nodes that are always there. Each is a list, with an item for each `[*]` or else just one.
pub const SCORES: u32 = 0;
pub const SIBLINGS: u32 = 1;
const ROOTS: usize = 2;
/// Stand for the first item of each root, which is made afresh for each record. A table's columns need such a parent.
pub const FIRST_SCORES: u32 = u32::MAX;
pub const FIRST_SIBLINGS: u32 = u32::MAX - 1;
/// No node has a root as its child or its sibling.
const NONE: u32 = 0;

/// A place in the tree. Its node is made when something is put there or under it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Spot {
    pub parent: u32,
    pub key: Key,
}

#[derive(Clone, Copy, Debug)]
enum Content {
    Children,
    Null,
    Bool(bool),
    Number(f64),
    /// A range of `Tree::texts`.
    Text(u32, u32),
}

#[derive(Clone, Copy, Debug)]
struct Node {
    key: Key,
    content: Content,
    first_child: u32,
    last_child: u32,
    next_sibling: u32,
}

const ROOT: Node =
    Node { key: Key::Other, content: Content::Children, first_child: NONE, last_child: NONE, next_sibling: NONE };

#[derive(Clone, Debug)]
pub struct Tree {
    nodes: Vec<Node>,
    texts: Vec<u8>,
}

impl Default for Tree {
    fn default() -> Self {
        Self { nodes: vec![ROOT; ROOTS], texts: Vec::new() }
    }
}

impl Tree {
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.nodes.len() == ROOTS
    }

    #[inline]
    pub fn has_no_scores(&self) -> bool {
        self.nodes[SCORES as usize].first_child == NONE
    }

    /// Whether it has stopped taking values, for their number or their size.
    #[inline]
    pub fn is_full(&self) -> bool {
        self.nodes.len() > limits::LIST_ITEMS + ROOTS || self.texts.len() > limits::RECORD_BYTES
    }

    #[inline]
    pub fn clear(&mut self) {
        if !self.is_empty() {
            self.nodes.truncate(ROOTS);
            self.nodes.fill(ROOT);
            self.texts.clear();
        }
    }

    /// The list or map at a spot, which is made if it is not there. `None` if the tree is full.
    #[inline]
    pub fn open(&mut self, spot: Spot) -> Option<u32> {
        let spot = self.resolve(spot)?;
        let last = self.nodes[spot.parent as usize].last_child;
        if last != NONE && self.nodes[last as usize].key == spot.key {
            return Some(last);
        }
        self.append(spot, Content::Children)
    }

    #[inline]
    pub fn put(&mut self, spot: Spot, value: Scalar) {
        let Some(spot) = self.resolve(spot).filter(|_| !self.is_full()) else { return };
        let content = match value {
            Scalar::Number(number) => Content::Number(number),
            Scalar::Integer(integer) => Content::Number(integer as f64),
            Scalar::Bool(truth) => Content::Bool(truth),
            Scalar::Text(text) | Scalar::Cell { text, .. } => {
                let start = self.texts.len();
                self.texts.extend_from_slice(text);
                Content::Text(start as u32, self.texts.len() as u32)
            }
            Scalar::Null | Scalar::Instant(_) | Scalar::Local(_) => Content::Null,
        };
        self.append(spot, content);
    }

    #[inline]
    fn resolve(&mut self, spot: Spot) -> Option<Spot> {
        let root = match spot.parent {
            FIRST_SCORES => SCORES,
            FIRST_SIBLINGS => SIBLINGS,
            _ => return Some(spot),
        };
        Some(Spot { parent: self.open_first_item(root)?, ..spot })
    }

    #[cold]
    fn open_first_item(&mut self, root: u32) -> Option<u32> {
        self.open(Spot { parent: root, key: Key::Item(0) })
    }

    #[inline]
    fn append(&mut self, Spot { parent, key }: Spot, content: Content) -> Option<u32> {
        if self.is_full() {
            return None;
        }
        let new = self.nodes.len() as u32;
        self.nodes.push(Node { key, content, ..ROOT });
        match std::mem::replace(&mut self.nodes[parent as usize].last_child, new) {
            NONE => self.nodes[parent as usize].first_child = new,
            last => self.nodes[last as usize].next_sibling = new,
        }
        Some(new)
    }

    pub fn get(&self, node: u32) -> Branch<'_> {
        Branch { tree: self, node: &self.nodes[node as usize] }
    }
}

/// A node with all that is under it.
#[derive(Clone, Copy)]
pub struct Branch<'a> {
    tree: &'a Tree,
    node: &'a Node,
}

impl<'a> Branch<'a> {
    #[inline]
    pub fn key(self) -> Key {
        self.node.key
    }

    /// `None` for a list or a map.
    #[inline]
    pub fn leaf(self) -> Option<Scalar<'a>> {
        match self.node.content {
            Content::Children => None,
            Content::Null => Some(Scalar::Null),
            Content::Bool(truth) => Some(Scalar::Bool(truth)),
            Content::Number(number) => Some(Scalar::Number(number)),
            Content::Text(start, end) => Some(Scalar::Text(&self.tree.texts[start as usize..end as usize])),
        }
    }

    #[inline]
    pub fn number(self) -> Option<f64> {
        self.leaf()?.number()
    }

    /// Its text, if that does not spell a number.
    #[inline]
    pub fn word(self) -> Option<&'a [u8]> {
        self.leaf()?.text().filter(|_| self.number().is_none())
    }

    #[inline]
    pub fn is_list(self) -> bool {
        self.children().next().is_some_and(|first| matches!(first.key(), Key::Item(_)))
    }

    #[inline]
    pub fn children(self) -> impl Iterator<Item = Branch<'a>> + Clone {
        let branch = move |node: u32| (node != NONE).then(|| self.tree.get(node));
        std::iter::successors(branch(self.node.first_child), move |child| branch(child.node.next_sibling))
    }

    pub fn child(self, key: Key) -> Option<Branch<'a>> {
        self.children().find(|child| child.key() == key)
    }

    /// Its items, or itself if it is a leaf.
    pub fn items(self) -> impl Iterator<Item = Branch<'a>> + Clone {
        self.leaf().map(|_| self).into_iter().chain(self.children())
    }
}
